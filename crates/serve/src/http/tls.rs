//! The server's certificate.

use std::{path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unreadable = |path: &Path, flag, error| {
        anyhow!("cannot read {}: {error}. Give --{flag} a PEM file", path.display())
    };
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unreadable(certificate, "tls-cert", error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, "tls-key", error))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    let config = config.map_err(|error| {
        anyhow!("cannot use {}: {error}. Give a certificate and its own key", certificate.display())
    })?;
    Ok(Arc::new(config).into())
}
