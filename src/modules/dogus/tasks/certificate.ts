import { digestOf } from '../../../model/digest.ts';
import { readMark, writeMark } from '../config/document.ts';
import { editShared } from '../config/store.ts';
import { contentsOf } from '../ecosystem.ts';
import { marks, refTo, sharedNames } from '../names.ts';
import type { TaskContext } from './run.ts';

export type CertificateWork = { do: 'certificate'; fqdn: string; id: string };
/** `digest` is of the public certificate, and tells whether somebody has replaced it since. */
export type SelfSigned = { id: string; fqdn: string; notAfter: string; digest: string };

/** The longest that Apple's systems accept from a private CA. Each renewal restarts every dogu. */
const validity = 825 * 86_400_000 - 86_400_000;

export async function certificate({ fqdn, id }: CertificateWork, { client, dogu }: TaskContext): Promise<void> {
  const { issueCertificate } = await import('../../../kube/self-signed.ts');
  const notAfter = new Date(Date.now() + validity);
  const issued = await issueCertificate([fqdn], notAfter, 'ecosystem');
  // The dogus trust whatever this text holds, and OpenSSL trusts no chain without its root.
  const chain = issued.certificate + issued.ca;
  await editShared(client, refTo('secret', dogu.namespace, sharedNames.certificate), (secret, exists) => {
    const mark = readMark<SelfSigned>(secret.metadata, marks.issued);
    const isOurs = mark.digest === digestOf(contentsOf(secret).get('tls.crt') ?? '');
    if (exists && (!isOurs || mark.id === id)) return undefined;
    const metadata = { ...secret.metadata, labels: { app: 'ces', ...secret.metadata.labels } };
    writeMark(metadata, marks.issued, { id, fqdn, notAfter: notAfter.toISOString(), digest: digestOf(chain) });
    return {
      type: 'kubernetes.io/tls',
      ...secret,
      metadata,
      data: { 'tls.crt': btoa(chain), 'tls.key': btoa(issued.key) },
    };
  });
}
