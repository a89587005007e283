import { execa } from 'execa';

/** A key and a self-signed certificate for 127.0.0.1 and these hosts, in one PEM text. */
export async function selfSignedPem(commonName: string, hosts: string[] = []) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '-'];
  const names = ['-subj', `/CN=${commonName}`, '-addext', ['subjectAltName=IP:127.0.0.1', ...hosts].join(',DNS:')];
  return (await execa('openssl', ['req', '-x509', ...key, ...names])).stdout;
}
