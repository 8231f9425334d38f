//! The statements around any experiment, in each product's SQL.

use waitscope_sql::Product;

pub fn create_schema(product: Product, name: &str) -> Vec<String> {
    match product {
        Product::Postgres => vec![format!("CREATE SCHEMA {name}")],
        Product::MariaDb => vec![format!("CREATE DATABASE {name}")],
        Product::Oracle => vec![
            format!("CREATE USER {name} NO AUTHENTICATION"),
            format!("GRANT UNLIMITED TABLESPACE TO {name}"),
        ],
    }
}

pub fn use_schema(product: Product, name: &str) -> String {
    match product {
        Product::Postgres => format!("SET search_path = {name}"),
        Product::MariaDb => format!("USE {name}"),
        Product::Oracle => format!("ALTER SESSION SET CURRENT_SCHEMA = {name}"),
    }
}

pub fn drop_schema(product: Product, name: &str) -> String {
    match product {
        Product::Postgres => format!("DROP SCHEMA {name} CASCADE"),
        Product::MariaDb => format!("DROP DATABASE {name}"),
        Product::Oracle => format!("DROP USER {name} CASCADE"),
    }
}

/// What a login needs, to make a schema.
pub fn privilege(product: Product) -> &'static str {
    match product {
        Product::Postgres => "Connect to a primary, as a user with CREATE on the database",
        Product::MariaDb => r"Connect to a primary, as a user with ALL on `waitscope\_lab\_%`.*",
        Product::Oracle => "Connect to a pluggable database of release 18 or later, as a DBA",
    }
}

pub fn version(product: Product) -> &'static str {
    match product {
        Product::Postgres => "SELECT split_part(current_setting('server_version'), ' ', 1)",
        Product::MariaDb => "SELECT substring_index(version(), '-', 1)",
        Product::Oracle => "SELECT version_full FROM v$instance",
    }
}

/// Gives the session's number, that of its process or thread, and its schema.
pub fn identity(product: Product) -> &'static str {
    match product {
        Product::Postgres => "SELECT pg_backend_pid(), pg_backend_pid(), current_schema()",
        Product::MariaDb => {
            "SELECT id, tid, db FROM information_schema.processlist WHERE id = connection_id()"
        }
        Product::Oracle => {
            "SELECT sys_context('userenv', 'sid'), NULL, sys_context('userenv', 'current_schema') FROM dual"
        }
    }
}

/// Gives the seconds since the session's process began.
pub fn process_age(product: Product) -> Option<&'static str> {
    match product {
        Product::Postgres => Some(
            "SELECT extract(epoch FROM clock_timestamp() - backend_start) FROM pg_stat_activity \
             WHERE pid = pg_backend_pid()",
        ),
        Product::MariaDb => {
            Some("SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'UPTIME'")
        }
        Product::Oracle => None,
    }
}

/// Gives a statement that ends each of these sessions. One whose number has passed to a stranger is left out.
pub fn endings(product: Product, schema: &str, sessions: &str) -> String {
    match product {
        Product::Postgres => format!(
            "SELECT 'SELECT pg_terminate_backend(' || pid || ')' FROM pg_stat_activity \
             WHERE application_name = '{schema}' AND pid IN ({sessions})"
        ),
        Product::MariaDb => format!(
            "SELECT concat('KILL ', id) FROM information_schema.processlist \
             WHERE db = '{schema}' AND id IN ({sessions})"
        ),
        Product::Oracle => format!(
            "SELECT 'ALTER SYSTEM KILL SESSION ''' || sid || ',' || serial# || ''' IMMEDIATE' FROM v$session \
             WHERE schemaname = upper('{schema}') AND sid IN ({sessions})"
        ),
    }
}

/// Keeps a removal from waiting without end, if another session has locked one of our tables.
pub fn with_limited_lock_waits(product: Product, removal: &str) -> Vec<String> {
    let limit = match product {
        // A pooler would hand a session's setting on to the application.
        Product::Postgres => return vec![format!("SET LOCAL lock_timeout = '15s'; {removal}")],
        Product::MariaDb => "SET lock_wait_timeout = 15",
        Product::Oracle => "ALTER SESSION SET ddl_lock_timeout = 15",
    };
    vec![limit.to_owned(), removal.to_owned()]
}
