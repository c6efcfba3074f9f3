//! The operator's own CA and certificate, and the three steps by which they are replaced with no failed request:
//! trust the next CA beside the present one, serve the next certificate, and stop trusting the old CA.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use freeze_core::time::shift;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

/// For an API server whose clock is behind ours.
const BACKDATE: Duration = Duration::from_secs(3600);
/// The longest pause between two steps, in which every API server and replica learns of the last one.
const SETTLE: SignedDuration = SignedDuration::from_mins(1);
const STATE_KEY: &str = "renewal.json";

/// A CA and the one certificate that it signs. The CA's key is discarded, so nothing else can be signed with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    ca: String,
    pub certificate: String,
    pub key: String,
    names: BTreeSet<String>,
    issued: Timestamp,
    pub expires: Timestamp,
}

impl Generation {
    fn issue(names: &BTreeSet<String>, lifetime: SignedDuration, now: Timestamp) -> Result<Self> {
        let expires = shift(now, lifetime);
        let params = |names: Vec<String>, common_name: &str| -> Result<CertificateParams> {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            params.not_before = (SystemTime::from(now) - BACKDATE).into();
            params.not_after = SystemTime::from(expires).into();
            Ok(params)
        };
        let mut ca = params(Vec::new(), &format!("freeze-operator CA {now}"))?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let mut leaf = params(names.iter().cloned().collect(), "freeze-operator")?;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = leaf.signed_by(&key, &ca)?.pem();
        Ok(Self { ca: ca.pem(), certificate, key: key.serialize_pem(), names: names.clone(), issued: now, expires })
    }

    fn lifetime(&self) -> SignedDuration {
        self.expires.duration_since(self.issued)
    }
}

/// What the Secret holds. A stored format: fields may be added with a default, and never renamed or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyring {
    pub serving: Generation,
    next: Option<Generation>,
    old_ca: Option<String>,
    /// When the last step was taken.
    changed: Timestamp,
}

/// What a replica needs of its certificate.
pub struct Needs {
    pub names: BTreeSet<String>,
    pub lifetime: SignedDuration,
}

impl Keyring {
    pub fn new(needs: &Needs, now: Timestamp) -> Result<Self> {
        Ok(Self {
            serving: Generation::issue(&needs.names, needs.lifetime, now)?,
            next: None,
            old_ca: None,
            changed: now,
        })
    }

    pub fn read(data: &BTreeMap<String, String>) -> Option<Self> {
        serde_json::from_str(data.get(STATE_KEY)?).ok()
    }

    /// The Secret's data. The usual three keys are for other programs to read.
    pub fn data(&self) -> Result<BTreeMap<&'static str, String>> {
        let Generation { certificate, key, .. } = self.serving.clone();
        Ok([
            ("ca.crt", self.bundle()),
            ("tls.crt", certificate),
            ("tls.key", key),
            (STATE_KEY, serde_json::to_string(self)?),
        ]
        .into())
    }

    pub fn bundle(&self) -> String {
        let others = self.next.iter().map(|next| &next.ca).chain(&self.old_ca);
        [&self.serving.ca].into_iter().chain(others).map(String::as_str).collect()
    }

    /// When the next step falls due.
    pub fn due(&self, needs: &Needs) -> Timestamp {
        let lifetime = self.serving.lifetime().min(needs.lifetime);
        if !needs.names.is_subset(&self.serving.names) {
            Timestamp::MIN
        } else if self.next.is_some() || self.old_ca.is_some() {
            shift(self.changed, SETTLE.min(lifetime / 10))
        } else {
            shift(self.serving.issued, lifetime / 3 * 2)
        }
    }

    /// Takes the next step, due or not. `None` while it must wait for the API server to be given [`Self::bundle`].
    pub fn step(&self, needs: &Needs, bundle_is_trusted: bool, now: Timestamp) -> Result<Option<Self>> {
        // The names of other replicas stay, so that two of them never take turns at replacing it.
        let issue = || Generation::issue(&(&self.serving.names | &needs.names), needs.lifetime, now);
        let old_ca = Some(self.serving.ca.clone());
        let (serving, next, old_ca) = match &self.next {
            // It is of no use as it is, so there is nothing to protect by going slowly.
            _ if self.serving.expires <= now || !needs.names.is_subset(&self.serving.names) => (issue()?, None, old_ca),
            Some(_) if !bundle_is_trusted => return Ok(None),
            Some(next) => (next.clone(), None, old_ca),
            None if self.old_ca.is_some() => (self.serving.clone(), None, None),
            None => (self.serving.clone(), Some(issue()?), None),
        };
        Ok(Some(Self { serving, next, old_ca, changed: now }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release stored it, in the middle of a renewal.
    const STORED: &str = r#"{
        "serving": {"ca": "A", "certificate": "a", "key": "k", "names": ["one.svc"],
                    "issued": "2026-01-01T00:00:00Z", "expires": "2027-01-01T00:00:00Z"},
        "next": {"ca": "B", "certificate": "b", "key": "l", "names": ["one.svc"],
                 "issued": "2026-09-01T08:00:00Z", "expires": "2027-09-01T08:00:00Z"},
        "oldCa": "C", "changed": "2026-09-01T08:00:00Z"
    }"#;

    #[test]
    fn a_stored_keyring_opens_whole_and_its_renewal_goes_on() {
        let keyring = Keyring::read(&[("renewal.json".to_owned(), STORED.to_owned())].into()).unwrap();
        assert_eq!(serde_json::json!(keyring), serde_json::from_str::<serde_json::Value>(STORED).unwrap());
        assert_eq!(keyring.bundle(), "ABC");
        let needs = Needs { names: ["one.svc".to_owned()].into(), lifetime: SignedDuration::from_hours(8760) };
        let due = keyring.due(&needs);
        assert_eq!(due.to_string(), "2026-09-01T08:01:00Z");
        let next = keyring.step(&needs, true, due).unwrap().unwrap();
        assert_eq!((next.serving.certificate.as_str(), next.bundle().as_str()), ("b", "BA"));
    }
}
