//! Sessions that a lab works in.

use std::net::TcpStream;

use postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::{Mode, Place, Target, wire::Wire};
use crate::{Driver, Error};

impl Target {
    /// The schema is chosen at login, since a pooler would hand a `SET` on to other clients. It also names the session.
    pub fn within(&self, schema: &str) -> Self {
        let mut target = self.clone();
        let options = format!("{} -c search_path={schema}", self.common.get_options().unwrap_or_default());
        target.common.options(options.trim_start()).application_name(schema);
        target
    }

    /// Where the library would reach the same server without TLS.
    fn plain_socket(&self, place: &Place) -> Option<Wire> {
        let has_choice =
            self.places.len() > 1 || self.common.get_target_session_attrs() != TargetSessionAttrs::Any;
        let Place { host, address, port } = place;
        match self.mode {
            _ if has_choice || self.role.is_some() || address.is_some() => None,
            _ if self.common.get_channel_binding() == ChannelBinding::Require => None,
            _ if host.starts_with('/') => Wire::local(&format!("{host}/.s.PGSQL.{port}")).ok(),
            Mode::Disable | Mode::Prefer => {
                Wire::over(TcpStream::connect((&host[..], *port)).ok()?, self.mode == Mode::Prefer).ok()?
            }
            _ => None,
        }
    }

    pub fn open_for_load(&self, password: Option<&str>) -> Result<Box<dyn Driver>, Error> {
        let place = &self.places[0];
        let Some(mut wire) = self.plain_socket(place) else { return self.open(password) };
        let given = password.map(str::to_owned).or_else(|| self.settings.get("password").cloned());
        let password = given.or_else(|| self.stored_password(place).ok()?).unwrap_or_default();
        let settings = [
            ("database", &self.database[..]),
            ("options", self.common.get_options().unwrap_or_default()),
            ("application_name", self.common.get_application_name().unwrap_or_default()),
        ];
        wire.log_in(&self.user, &settings, &password)?;
        Ok(Box::new(wire))
    }
}
