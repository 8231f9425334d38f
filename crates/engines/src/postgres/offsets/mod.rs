//! What is the same in every supported version, each with the C expression that it must equal.

macro_rules! offsets {
    ($($name:ident: $type:ty = $value:literal, $expression:literal;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        const ALL: &[(u64, &str)] = &[$(($value, $expression)),*];
    };
}

offsets! {
    PROC_NEXT: usize = 8, "offsetof(PGPROC, links.next)";
    PROC_XID: usize = 52, "offsetof(PGPROC, xid)";
    PROC_XMIN: usize = 56, "offsetof(PGPROC, xmin)";
    PROC_PID_TO_DATABASE: usize = 16, "offsetof(PGPROC, databaseId) - offsetof(PGPROC, pid)";
    PROC_WAIT_LOCK: usize = 112, "offsetof(PGPROC, waitLock)";
    PROC_WAIT_MODE: usize = 128, "offsetof(PGPROC, waitLockMode)";
    PROC_WAIT_START: usize = 136, "offsetof(PGPROC, waitStart)";
    PROC_WAIT_WORD: usize = 712, "offsetof(PGPROC, wait_event_info)";
    PROCS_FIRST: usize = 0, "offsetof(PROC_HDR, allProcs)";
    PROCS_COUNT: usize = 32, "offsetof(PROC_HDR, allProcCount)";

    LOCK_KIND: usize = 14, "offsetof(LOCK, tag.locktag_type)";
    LOCK_HOLDERS: usize = 24, "offsetof(LOCK, procLocks)";
    LOCK_QUEUE: usize = 40, "offsetof(LOCK, waitProcs)";
    HOLDER_LOCK: usize = 0, "offsetof(PROCLOCK, tag.myLock)";
    HOLDER_PROC: usize = 8, "offsetof(PROCLOCK, tag.myProc)";
    HOLDER_GROUP: usize = 16, "offsetof(PROCLOCK, groupLeader)";
    HOLDER_MODES: usize = 24, "offsetof(PROCLOCK, holdMask)";
    HOLDER_LINK: usize = 32, "offsetof(PROCLOCK, lockLink)";
    LINK_NEXT: usize = 8, "offsetof(PROCLOCK, lockLink.next) - offsetof(PROCLOCK, lockLink)";

    ON_RELATION: u8 = 0, "LOCKTAG_RELATION";
    ON_RELATIONS_END: u8 = 1, "LOCKTAG_RELATION_EXTEND";
    ON_FROZEN_IDS: u8 = 2, "LOCKTAG_DATABASE_FROZEN_IDS";
    ON_PAGE: u8 = 3, "LOCKTAG_PAGE";
    ON_ROW: u8 = 4, "LOCKTAG_TUPLE";
    ON_TRANSACTION: u8 = 5, "LOCKTAG_TRANSACTION";
    ON_VIRTUAL_TRANSACTION: u8 = 6, "LOCKTAG_VIRTUALTRANSACTION";
    ON_INSERTION: u8 = 7, "LOCKTAG_SPECULATIVE_TOKEN";
    ON_ADVISORY_KEY: u8 = 10, "LOCKTAG_ADVISORY";
    // It came with version 16.
    ON_APPLIED_TRANSACTION: u8 = 11, "PG_VERSION_NUM < 160000 ? LOCKTAG_LAST_TYPE + 1 : LOCKTAG_LAST_TYPE";

    STATUS_VERSION: u16 = 0, "offsetof(PgBackendStatus, st_changecount)";
    STATUS_PID: u16 = 4, "offsetof(PgBackendStatus, st_procpid)";
    STATUS_ROLE: u16 = 8, "offsetof(PgBackendStatus, st_backendType)";
    STATUS_TRANSACTION_STAMP: u16 = 24, "offsetof(PgBackendStatus, st_xact_start_timestamp)";
    STATUS_STATEMENT_STAMP: u16 = 32, "offsetof(PgBackendStatus, st_activity_start_timestamp)";
    STATUS_CALL_STAMP: u16 = 40, "offsetof(PgBackendStatus, st_state_start_timestamp)";
    STATUS_STATE: u16 = 232, "offsetof(PgBackendStatus, st_state)";
    STATUS_APPLICATION: u16 = 240, "offsetof(PgBackendStatus, st_appname)";
    STATUS_TEXT: u16 = 248, "offsetof(PgBackendStatus, st_activity_raw)";
    STATUS_QUERY_ID: u16 = 424, "offsetof(PgBackendStatus, st_query_id)";

    BUFFERS_HIT: u64 = 0, "offsetof(BufferUsage, shared_blks_hit)";
    BUFFERS_READ: u64 = 8, "offsetof(BufferUsage, shared_blks_read)";
    TEMP_BLOCKS_WRITTEN: u64 = 72, "offsetof(BufferUsage, temp_blks_written)";
    WAL_BYTES: u64 = 16, "offsetof(WalUsage, wal_bytes)";
    IS_SEND_PENDING: u64 = 24, "offsetof(PQcommMethods, is_send_pending)";
    PUT_WITHOUT_BLOCKING: u64 = 40, "offsetof(PQcommMethods, putmessage_noblock)";

    NAME_BYTES: u8 = 64, "NAMEDATALEN";
    WORKER_NAME_BYTES: u8 = 96, "BGW_MAXLEN";
    WORKER_TYPE: u16 = 96, "offsetof(BackgroundWorker, bgw_type)";
    PORT_REMOTE_ADDRESS: u16 = 152, "offsetof(Port, raddr.addr)";
    PORT_DATABASE_TO_USER: u16 = 8, "offsetof(Port, user_name) - offsetof(Port, database_name)";
    ENCODING_NUMBER: u16 = 8, "offsetof(pg_enc2name, encoding)";
    UTF8: u32 = 6, "PG_UTF8";
}

#[cfg(test)]
mod tests;
