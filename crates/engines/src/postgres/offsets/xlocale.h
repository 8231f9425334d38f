// conda-forge's PostgreSQL was configured with an old glibc, which had this header.
