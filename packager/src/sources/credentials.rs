//! Recognises private keys and the files in which programs keep passwords and tokens.

use std::io::Read as _;
use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

const PATTERNS: &[&str] = &[
    // Keys and key stores.
    "id_{rsa,dsa,ecdsa,ed25519}*",
    "ssh_host_*_key",
    "{.ssh,.gnupg}/**",
    "*.{key,p8,p12,pfx,ppk,jks,keystore,keytab,kdbx}",
    "{key,*[-_.]key,privkey*,*private*}.pem",
    "secring.gpg",
    // Logins.
    "{.netrc,_netrc,.pypirc,.npmrc,.pgpass,.my.cnf,.htpasswd,.git-credentials,.vault-token}",
    "{.s3cfg,.boto,.dockercfg,.terraformrc,.databrickscfg,kubeconfig,rclone.conf}",
    "{.docker/config.json,.kube/config,gh/hosts.yml,pypoetry/auth.toml}",
    "{.azure/*token*,.aws/sso/cache/*}",
    "{credentials,.credentials,.secrets}",
    "{credentials,secret,secrets,.secrets,token}.{json,toml,yaml,yml,ini,cfg,db}",
    "{client_secret*,*[-_]credentials,service[-_]account*,serviceaccountkey}.json",
    "{*.env,.envrc,.env.*}",
    "*.{tfstate,tfstate.backup,tfvars}",
];
/// What those patterns also match, but is public or is code.
const HARMLESS: &[&str] = &[
    "*.{pub,py,pyi}",
    "*{pub,public}[-_.]key.pem",
    "{pub,public,*[-_.]pub,*[-_.]public}.key",
    ".ssh/{config,known_hosts*,authorized_keys}",
];

/// A key takes a few kilobytes, even with its certificates or in a settings file.
const LARGEST_SEARCHED: u64 = 32 << 10;
/// Even the shortest keys have this many base64 digits in a row.
const KEY_DIGITS: usize = 40;
/// How far after its header a key is looked for. An encrypted one has parameters first.
const KEY_DISTANCE: usize = 250;

static SUSPECT: LazyLock<GlobSet> = LazyLock::new(|| globs(PATTERNS));
static EXEMPT: LazyLock<GlobSet> = LazyLock::new(|| globs(HARMLESS));

fn globs(patterns: &[&str]) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let glob = GlobBuilder::new(&format!("**/{pattern}"))
            .literal_separator(true)
            .case_insensitive(true)
            .build();
        set.add(glob.expect("the patterns are constants"));
    }
    set.build().expect("the patterns are constants")
}

/// Judges a file by its name under `root`, by its target's if it is a link, and by its contents.
pub fn is_credential(path: &Path, root: &Path) -> bool {
    // The root's own name counts, in case it is `.ssh`.
    let above_root = root.parent().unwrap_or(root);
    if is_suspect(path.strip_prefix(above_root).unwrap_or(path)) {
        return true;
    }
    // This fails for all but links.
    if let Ok(target) = path.read_link()
        && is_suspect(&target)
    {
        return true;
    }
    // The build reports a file that cannot be read when it comes to bundle it.
    holds_private_key(path).unwrap_or(false)
}

fn is_suspect(name: &Path) -> bool {
    SUSPECT.is_match(name) && !EXEMPT.is_match(name)
}

/// Looks for a PEM or OpenPGP header with a key after it.
fn holds_private_key(path: &Path) -> std::io::Result<bool> {
    const HEADER_END: &[u8] = b"PRIVATE KEY";
    let mut file = fs_err::File::open(path)?;
    let length = file.metadata()?.len();
    if length > LARGEST_SEARCHED {
        return Ok(false);
    }
    let mut contents = vec![0; length as usize];
    file.read_exact(&mut contents)?;
    for at in memchr::memmem::find_iter(&contents, HEADER_END) {
        let rest = &contents[at + HEADER_END.len()..];
        let is_header = rest.starts_with(b"-----") || rest.starts_with(b" BLOCK-----");
        // Code that handles keys has the header alone.
        if is_header && has_key_digits(&rest[..rest.len().min(KEY_DISTANCE)]) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_key_digits(text: &[u8]) -> bool {
    let mut runs = text.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    runs.any(|digits| digits.len() >= KEY_DIGITS)
}

#[cfg(test)]
mod tests {
    use super::is_credential;
    use crate::testing::Tree;

    #[test]
    fn credentials_are_known_by_name_target_or_contents() {
        let header = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
        let key = format!("{header}\n{}\n", "Ab1+".repeat(16));
        let in_json = format!("{{\"private_key\": {key:?}}}");
        let parser = format!("HEADER = '{header}'\ndef parse(text): return text.split(HEADER)\n");
        let certificate = format!("-----BEGIN CERTIFICATE-----\n{}\n", "Ab1+".repeat(16));
        let secret = [
            (".ssh/deploy", ""),
            ("keys/id_ed25519", ""),
            (".aws/credentials", ""),
            (".kube/config", ""),
            ("home/.netrc", ""),
            ("tls/Server.KEY", ""),
            ("tls/server-key.pem", ""),
            ("production.env", ""),
            (".streamlit/secrets.toml", ""),
            ("tls/combined.pem", &key),
            ("project-1234.json", &in_json),
        ];
        let harmless = [
            (".ssh/id_ed25519.pub", ""),
            (".ssh/known_hosts", ""),
            ("credentials.py", ""),
            ("credentials/__init__.py", ""),
            ("config", ""),
            ("tls/public_key.pem", ""),
            ("tls/monkey.pem", &certificate),
            ("pem.py", &*parser),
        ];
        let tree = Tree::new(&[&secret[..], &harmless].concat());
        for (name, _) in secret {
            assert!(is_credential(&tree.path(name), &tree.root), "{name}");
        }
        for (name, _) in harmless {
            assert!(!is_credential(&tree.path(name), &tree.root), "{name}");
        }
        std::os::unix::fs::symlink("home/.netrc", tree.path("login")).unwrap();
        assert!(is_credential(&tree.path("login"), &tree.root));
    }
}
