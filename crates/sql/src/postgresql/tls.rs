//! What libpq's `sslmode` and certificate files ask of TLS.

use std::{
    fmt::Display,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme,
    StreamOwned,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime, pem::PemObject,
    },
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
    if trusted.is_some() && (file("sslcrl", "root.crl").is_some() || settings.contains_key("sslcrldir")) {
        let refusal = "revocation lists are not supported. Connect without sslcrl, sslcrldir and root.crl, or by socket";
        return Err(ErrorKind::Other.because(refusal));
    }
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trusted, checks_name: mode == Mode::VerifyFull, algorithms };
    let is_set = |name, value: &str| settings.get(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
    let versions = match is_set("ssl_min_protocol_version", "TLSv1.3") {
        true => &[&rustls::version::TLS13][..],
        false => rustls::DEFAULT_VERSIONS,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)
        .map_err(|error| ErrorKind::Other.because(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let identity = file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key"));
    let mut config = match identity.filter(|_| !is_set("sslcertmode", "disable")) {
        Some((chain, path)) => {
            let key = PrivateKeyDer::from_pem_file(&path).map_err(unusable(&path))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(unusable(&chain))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

/// Makes the handshake, and checks no certificate. It is for any protocol, and for talk that holds no secret.
pub fn encrypt_unverified<S: Read + Write>(mut stream: S) -> io::Result<impl Read + Write> {
    let mut config = config(Mode::Require, &Settings::new(), None).map_err(io::Error::other)?;
    config.alpn_protocols.clear();
    // An address is not sent, as a name would be.
    let nameless = ServerName::from(std::net::Ipv4Addr::UNSPECIFIED);
    let mut connection = ClientConnection::new(Arc::new(config), nameless).map_err(io::Error::other)?;
    connection.complete_io(&mut stream)?;
    Ok(StreamOwned::new(connection, stream))
}

/// Only as an authority's does rustls read a certificate of version 1, which PostgreSQL's manual has people make.
fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, rustls::Error> {
    const SEQUENCE: u8 = 0x30;
    let mut store = RootCertStore::empty();
    store.add(certificate.clone())?;
    let content = &store.roots[0].subject_public_key_info[..];
    let head = match u16::try_from(content.len()).or(Err(CertificateError::BadEncoding))?.to_be_bytes() {
        [0, short @ ..0x80] => vec![SEQUENCE, short],
        [0, low] => vec![SEQUENCE, 0x81, low],
        [high, low] => vec![SEQUENCE, 0x82, high, low],
    };
    Ok([&head, content].concat().into())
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
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
