//! What all requests and runs share.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::{
    data::Data,
    gate::Gate,
    playbooks::{built_in, folders::Folders},
    retention,
    runs::queue::{self, Queue},
    settings::Settings,
    store::Store,
};

pub struct App {
    pub settings: Settings,
    pub data: Data,
    pub store: Store,
    pub folders: Folders,
    pub queue: Queue,
    pub reports: Gate,
}

impl App {
    pub fn open(settings: Settings) -> Result<Arc<Self>> {
        let data = Data::open(&settings.data)?;
        let name = settings.data.display();
        if data.is_served() {
            bail!("another waitscope uses {name}. Stop it, or name another folder with --data");
        }
        let store = data.store()?;
        let prepared = data.prepare().and_then(|()| built_in::unpack(&data));
        prepared.map_err(|error| anyhow!("cannot write in {name}: {error}"))?;
        let (folders, reports) =
            (Folders::open(&settings, &data)?, Gate::new(settings.limits.parallel_reports));
        let app = Arc::new(Self { settings, data, store, folders, queue: Queue::default(), reports });
        queue::recover(&app)?;
        retention::remove_strays(&app)?;
        retention::sweep(&app)?;
        Ok(app)
    }
}
