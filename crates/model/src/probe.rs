//! What an engine tells the probes, and what they tell it back.
