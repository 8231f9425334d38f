-- Oracle's V$ views as PostgreSQL tables, for sqlplus.sh. A # in a name is _no.
CREATE ROLE scott LOGIN;
CREATE VIEW dual AS SELECT 'X' AS dummy;
GRANT SELECT ON dual TO PUBLIC;
CREATE FUNCTION to_number(text) RETURNS numeric RETURN $1::numeric;
CREATE FUNCTION sys_context(text, text) RETURNS text
    RETURN CASE $2 WHEN 'SID' THEN '5' WHEN 'DB_NAME' THEN 'SHOP' WHEN 'SESSION_USER' THEN upper(current_user) END;

CREATE TABLE v$instance AS
    SELECT '19.0.0.0.0' AS version, 'db1' AS host_name, 'shop1' AS instance_name, timestamp '2024-01-01' AS startup_time;
CREATE TABLE v$process (addr int, spid text, stid text);
CREATE TABLE v$px_session (saddr int, sid int, qcsid int);
CREATE TABLE v$sqlstats (sql_id text, sql_text text);
INSERT INTO v$sqlstats VALUES ('a5ks9fhw2v9s1', 'update stock set amount = 5 where id < 7 and note = ''secret''');

CREATE TABLE v$session (
    sid int, serial_no int, type text, program text, username text, status text, state text, event text, wait_class text,
    wait_time_micro bigint, sql_id text, blocking_session int, module text DEFAULT 'a <b> & c', p1 numeric DEFAULT 1415053318,
    p2 numeric, p3 numeric, seq_no int DEFAULT 1, server text DEFAULT 'DEDICATED', machine text, service_name text, action text,
    client_identifier text, saddr int GENERATED ALWAYS AS (sid) STORED, paddr int GENERATED ALWAYS AS (sid) STORED
);
INSERT INTO v$session VALUES
    (2, 1, 'BACKGROUND', 'oracle@db1 (LGWR)', NULL, 'ACTIVE', 'WAITING', 'log file parallel write', 'System I/O', 10, NULL, NULL),
    (3, 1, 'BACKGROUND', 'oracle@db1 (PMON)', NULL, 'ACTIVE', 'WAITING', 'pmon timer', 'Idle', 10, NULL, NULL),
    (5, 9, 'USER', 'sqlplus@db1 (TNS V1-V3)', 'SYS', 'ACTIVE', 'WAITED SHORT TIME', 'ours', 'Network', 0, NULL, NULL),
    (40, 7, 'USER', 'java', 'APP', 'ACTIVE', 'WAITING', 'enq: TX - row lock contention', 'Application', 10, 'a5ks9fhw2v9s1', 793),
    (41, 3, 'USER', 'oracle@db1 (P000)', 'APP', 'ACTIVE', 'WAITED KNOWN TIME', 'db file sequential read', 'User I/O', 10, NULL, NULL),
    (793, 12, 'USER', 'sqlplus', 'SYS', 'INACTIVE', 'WAITING', 'SQL*Net message from client', 'Idle', 100000000, NULL, NULL);
INSERT INTO v$px_session VALUES (40, 40, 40), (41, 41, 40);

CREATE TABLE v$statname (statistic_no int, name text);
INSERT INTO v$statname VALUES (1, 'session logical reads'), (2, 'session pga memory'), (3, 'no work - consistent read gets');
CREATE TABLE v$sesstat (sid int, statistic_no int, value numeric);
INSERT INTO v$sesstat VALUES (793, 1, 1000), (793, 2, 9000000), (793, 3, 0), (40, 1, 50);
CREATE TABLE v$sess_time_model (sid int, stat_name text, value numeric);
INSERT INTO v$sess_time_model VALUES (793, 'DB time', 1000000), (793, 'DB CPU', 500000);

CREATE TABLE session_events (sid int, event text, wait_class text, total_waits numeric, time_waited_micro numeric, grows bool);
INSERT INTO session_events VALUES
    (2, 'log file parallel write', 'System I/O', 1, 1), (3, 'pmon timer', 'Idle', 1, 1),
    (793, 'SQL*Net message from client', 'Idle', 10, 50000000);
CREATE VIEW v$session_event AS
    SELECT sid, event, wait_class, total_waits,
        time_waited_micro + CASE WHEN grows THEN round(extract(epoch FROM now()) * 1e6) ELSE 0 END AS time_waited_micro
    FROM session_events;

CREATE TABLE v$sysstat (name text, value numeric);
INSERT INTO v$sysstat VALUES ('user commits', 9007199254740993), ('logons current', 40);
CREATE TABLE v$sys_time_model (stat_name text, value numeric);
INSERT INTO v$sys_time_model VALUES ('DB time', 1000000), ('DB CPU', 1000000);
CREATE TABLE v$system_event (
    event text, wait_class text, total_waits numeric, time_waited_micro numeric, total_waits_fg numeric, time_waited_micro_fg numeric
);
INSERT INTO v$system_event VALUES ('db file sequential read', 'User I/O', 100, 9000, 60, 5000), ('pmon timer', 'Idle', 1, 1, 0, 0);
CREATE TABLE v$event_name (event_no int, wait_class text);
INSERT INTO v$event_name VALUES (147, 'User I/O');
CREATE TABLE v$event_histogram (event_no int, event text, wait_time_milli numeric, wait_count numeric);
INSERT INTO v$event_histogram SELECT 147, 'db file sequential read', unnest('{1, 8, 4294967295}'::numeric[]), 10;
CREATE TABLE v$event_histogram_micro (event_no int, event text, wait_time_micro numeric, wait_count numeric);
INSERT INTO v$event_histogram_micro SELECT 147, 'db file sequential read', unnest('{256, 8192}'::numeric[]), 10;
