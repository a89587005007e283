import { readFile } from 'node:fs/promises';
import { delimiter } from 'node:path';
import tls from 'node:tls';
import { glob } from 'tinyglobby';

const systemFiles = ['/etc/ssl/cert.pem'];
const systemFolders = ['/etc/ssl/certs', '/etc/pki/tls/certs'];

/** Node's CAs and the machine's. helm trusts the machine's, so a repository that works with helm works with these. */
export async function trustedAuthorities(): Promise<string[]> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = SSL_CERT_DIR?.split(delimiter).filter(Boolean) ?? systemFolders;
  const listed = await Promise.all(folders.map((cwd) => glob('*', { cwd, absolute: true })));
  const files = [SSL_CERT_FILE || systemFiles, NODE_EXTRA_CA_CERTS || [], ...listed].flat();
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  // From 22.15 on, Node can also read the stores of macOS and Windows.
  const stored = (tls as { getCACertificates?(type: string): string[] }).getCACertificates?.('system') ?? [];
  const certificates = [...tls.rootCertificates, ...stored, ...texts]
    .join('\n')
    .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  return [...new Set(certificates)];
}
