// Which servers are trusted. The rules are those of Go, and so of etcdctl.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext, DEFAULT_CIPHERS, rootCertificates, type SecureContext } from 'node:tls';
import { CERTIFICATES_LIMIT, readSettingsFile } from '../core/settings-file.ts';
import type { Credentials } from './credentials.ts';

/** Where Linux distributions keep their CAs. Of the files, only the first that exists counts. */
const SYSTEM_FILES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];

/** Go takes RSA keys of 1024 bits, and so does Node 20. Node 24 would not. */
const CIPHERS = `${DEFAULT_CIPHERS}:@SECLEVEL=1`;

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Most of these places do not exist on any one system. */
function certificatesIn(file: string): string[] {
  return readSettingsFile(file, { limit: CERTIFICATES_LIMIT, orElse: () => '' }).match(CERTIFICATE) ?? [];
}

/** Nobody named such a file, so one that is too large, such as a list of revocations, is passed over. */
function certificatesLyingIn(file: string): string[] {
  try {
    return certificatesIn(file);
  } catch {
    return [];
  }
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** The system's CAs, and those that Node's and gRPC's variables name. */
function defaultAuthorities(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH } = process.env;
  const bundles = SSL_CERT_FILE ? [SSL_CERT_FILE] : SYSTEM_FILES;
  const bundled = bundles.map(certificatesIn).find((certificates) => certificates.length) ?? [];
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(':') : SYSTEM_FOLDERS;
  const extras = [NODE_EXTRA_CA_CERTS, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH].filter((file) => file !== undefined);
  const loose = [...folders.flatMap(filesIn).flatMap(certificatesLyingIn), ...extras.flatMap(certificatesIn)];
  return [...new Set([...bundled, ...loose, ...rootCertificates])];
}

let last: { inputs: string; context: SecureContext } | undefined;

/** The same one for as long as the certificates stay the same, since parsing the system's CAs is slow. */
export function secureContextOf({ cacert, cert, key }: Credentials): SecureContext {
  const ca = cacert ?? defaultAuthorities();
  const inputs = JSON.stringify([ca, cert, key]);
  if (last?.inputs === inputs) return last.context;
  const context = createSecureContext({
    ca,
    cert,
    key,
    ciphers: CIPHERS,
    // Any certificate of the file ends a chain: an intermediate, or the server's own. OpenSSL would want a root.
    allowPartialTrustChain: true,
  });
  last = { inputs, context };
  return context;
}
