//! Oracle's own driver, which needs no Oracle software here.

use oracledb::{Config, Connection, OracleNumber};

use crate::{APPLICATION, Driver, Error, ErrorKind, Row};

const ROWS_PER_TRIP: u32 = 1000;

pub fn open(
    user: &str,
    password: &str,
    identifier: &str,
    privilege: Option<&str>,
) -> Result<Box<dyn Driver>, Error> {
    let mode = match privilege {
        Some("sysdba") => oracledb::AUTH_MODE_SYSDBA,
        Some("sysoper") => oracledb::AUTH_MODE_SYSOPER,
        Some("sysasm") => oracledb::AUTH_MODE_SYSASM,
        Some("sysdg") => oracledb::AUTH_MODE_SYSDGD,
        _ => oracledb::AUTH_MODE_DEFAULT,
    };
    let config = Config::default().set_credentials(user, password).set_auth_mode(mode);
    Ok(Box::new(oracledb::connect(config.set_program(APPLICATION)?.set_connect_string(identifier)?)?))
}

impl Driver for Connection {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let mut statement =
            self.statement(sql)?.prefetch_rows(ROWS_PER_TRIP).fetch_array_size(ROWS_PER_TRIP).build()?;
        if !statement.is_query() {
            statement.execute(&[])?;
            return Ok(Vec::new());
        }
        let text = |row: &oracledb::Row, at: usize| {
            let number = |_| row.get::<Option<OracleNumber>>(at).map(|it| it.map(|it| it.to_string()));
            row.get::<Option<String>>(at).or_else(number)
        };
        let texts = |row: oracledb::Row| (0..row.columns().len()).map(|at| text(&row, at)).collect();
        Ok(statement.query(&[])?.map(|row| row.and_then(texts)).collect::<Result<_, _>>()?)
    }
}

impl From<oracledb::Error> for Error {
    fn from(error: oracledb::Error) -> Self {
        match error.kind() {
            oracledb::ErrorKind::DbError(said) => super::kind_of(said.code()),
            _ => ErrorKind::Lost,
        }
        .because(error.to_string().lines().next().unwrap_or_default())
    }
}
