-- Times are RFC 3339 in UTC with milliseconds, so they sort as text. No id is ever used twice.

CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    role TEXT NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
    password_hash TEXT NOT NULL,
    disabled INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    last_login_at TEXT
) STRICT;

-- A session has no name, and an API token has one.
CREATE TABLE credentials (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    name TEXT,
    secret_hash TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    last_used_at TEXT
) STRICT;

CREATE TABLE login_attempts (
    id INTEGER PRIMARY KEY,
    name_hash TEXT NOT NULL,
    address TEXT NOT NULL,
    at TEXT NOT NULL
) STRICT;

CREATE TABLE templates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    description TEXT NOT NULL,
    playbook TEXT NOT NULL,
    inventory TEXT NOT NULL,
    key_file TEXT,
    allow_limit INTEGER NOT NULL,
    parameters TEXT NOT NULL
) STRICT;

CREATE TABLE grants (
    user_id INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    template_id INTEGER NOT NULL REFERENCES templates ON DELETE CASCADE,
    PRIMARY KEY (user_id, template_id)
) STRICT;

-- A run repeats what it needs of its template and user, since it outlives them.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    template_id INTEGER REFERENCES templates ON DELETE SET NULL,
    template_name TEXT NOT NULL,
    user_id INTEGER REFERENCES users ON DELETE SET NULL,
    user_name TEXT NOT NULL,
    playbook TEXT NOT NULL,
    inventory TEXT NOT NULL,
    key_file TEXT,
    parameters TEXT NOT NULL,
    host_limit TEXT NOT NULL,
    note TEXT NOT NULL,
    status TEXT NOT NULL,
    message TEXT,
    exit_code INTEGER,
    bytes INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    started_at TEXT,
    ended_at TEXT
) STRICT;
CREATE INDEX runs_by_status ON runs (status);

-- Something that opens as a report: an upload, one host of a run, or all its hosts.
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('upload', 'host', 'fleet')),
    run_id INTEGER REFERENCES runs ON DELETE CASCADE,
    user_id INTEGER REFERENCES users ON DELETE SET NULL,
    user_name TEXT NOT NULL,
    name TEXT NOT NULL,
    paths TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    db_time_s REAL,
    finding TEXT,
    created_at TEXT NOT NULL
) STRICT;
CREATE INDEX results_by_run ON results (run_id);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    user_name TEXT,
    address TEXT,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (at);
