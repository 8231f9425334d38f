//! What libpq's `sslmode` and certificate files ask of TLS.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{Error, ErrorKind, url::Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub fn of(settings: &Settings) -> Result<Self, Error> {
        let trusts_system = settings.get("sslrootcert").is_some_and(|it| it == "system");
        let mode = match settings.get("sslmode").map(String::as_str) {
            None if trusts_system => Self::VerifyFull,
            Some("disable") => Self::Disable,
            Some("allow") => Self::Allow,
            None | Some("prefer") => Self::Prefer,
            Some("require") => Self::Require,
            Some("verify-ca") => Self::VerifyCa,
            Some("verify-full") => Self::VerifyFull,
            Some(_) => {
                let known = "sslmode must be disable, allow, prefer, require, verify-ca or verify-full";
                return Err(ErrorKind::Usage.because(known));
            }
        };
        // Anyone can get a certificate from those authorities, so only its name proves anything.
        if trusts_system && mode != Self::VerifyFull {
            return Err(ErrorKind::Usage.because("sslrootcert=system needs sslmode=verify-full"));
        }
        Ok(mode)
    }
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| {
        ErrorKind::Other
            .because(format!("cannot use {}: {error}. Name a PEM file without a passphrase", path.display()))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unusable(path))
}

pub fn config(mode: Mode, settings: &Settings, home: Option<&Path>) -> Result<ClientConfig, Error> {
    let file = |setting: &str, usual: &str| {
        let usual = home.map(|home| home.join(".postgresql").join(usual)).filter(|path| path.exists());
        settings.get(setting).map(PathBuf::from).or(usual)
    };
    let trusted = match file("sslrootcert", "root.crt") {
        Some(path) if path == Path::new("system") => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) => Some(certificates(&path)?),
        None if mode >= Mode::VerifyCa => {
            return Err(ErrorKind::Other.because(
                "this sslmode needs a root certificate. Put it in ~/.postgresql/root.crt, name it with \
                 sslrootcert, or use sslrootcert=system",
            ));
        }
        None => None,
    };
    if trusted.is_some() && file("sslcrl", "root.crl").is_some() {
        let refusal = "revocation lists are not supported. Connect without sslcrl and root.crl, or by socket";
        return Err(ErrorKind::Other.because(refusal));
    }
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trusted, checks_name: mode == Mode::VerifyFull, algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| ErrorKind::Other.because(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key")) {
        Some((chain, path)) => {
            let key = PrivateKeyDer::from_pem_file(&path).map_err(unusable(&path))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(unusable(&chain))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is only encrypted.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut roots) = (ParsedCertificate::try_from(own)?, RootCertStore::empty());
        roots.add_parsable_certificates(trusted.iter().cloned());
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, self.algorithms.all) {
            // A self-signed certificate is its own authority, which the web's rules forbid and libpq allows.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if trusted.contains(own) => {}
            other => other?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
