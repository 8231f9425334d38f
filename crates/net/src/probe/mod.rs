//! Round trips to one host, by several methods.
