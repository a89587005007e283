import { digestOf } from '../../../model/digest.ts';
import { describe, keyOf } from '../../../model/object.ts';
import { knownAfterApply } from '../../../model/output.ts';
import type { Need } from '../../../model/plan.ts';
import { invalid } from '../../../model/problem.ts';
import { marks, refTo, sharedNames } from '../names.ts';
import { type DeclaredNamespace, isAccepted, manifestAt, sourceOf } from '../namespace.ts';
import type { Steps } from '../steps.ts';
import type { SelfSigned } from '../tasks/certificate.ts';
import { certificateKey } from './defaults.ts';
import { type Entries, readMark } from './document.ts';

/** The ecosystem's certificate, as it will be once `needs` have run. */
export interface Certificate {
  text: string;
  /** Of one that trimtab issues. It stands for the text in the dogus' digests, since a plan cannot know that. */
  id?: string;
  isSelfSigned: boolean;
  needs: Need[];
  byRepository: boolean;
}

const renewalMargin = 30 * 86_400_000;

/** The Secret's, whoever wrote it. Without one, a self-signed one is issued. `global` has the planned values. */
export function planCertificate(ns: DeclaredNamespace, steps: Steps, global: Entries): Certificate | undefined {
  const target = refTo('secret', ns.namespace, sharedNames.certificate);
  const live = ns.live.secret.get(target.name);
  const source = sourceOf(ns, 'secret', target.name);
  const text = source?.contents.get('tls.crt');
  if (text?.includes('PRIVATE KEY')) {
    const message = `tls.crt of ${describe(target)} holds a private key, which every dogu would get.`;
    steps.problem(invalid(message, ns.set.locate('globalConfig'), 'Keep the key in tls.key alone.'));
    return undefined;
  }
  const mark = live && !manifestAt(ns.context, keyOf(target)) ? readMark<SelfSigned>(live.metadata, marks.issued) : {};
  if (source && mark.digest !== digestOf(text ?? '')) {
    return text ? { text, isSelfSigned: false, needs: source.needs, byRepository: source.needs.length > 0 } : undefined;
  }

  const fqdn = global.get('fqdn');
  const mayIssue = fqdn && global.get('certificate/type') !== 'external';
  const isDue = mark.fqdn !== fqdn || Date.parse(mark.notAfter ?? '') - ns.context.now.getTime() < renewalMargin;
  const issued = { isSelfSigned: true, byRepository: false };
  if (!mayIssue || !isDue) return text ? { ...issued, text, id: mark.id, needs: [] } : undefined;

  const id = digestOf([fqdn, text ?? global.get(certificateKey) ?? '']);
  const step = steps.task(
    'certificate',
    { do: 'certificate', fqdn, id },
    {
      action: live ? 'update' : 'create',
      target,
      summary: `issue a self-signed certificate for ${fqdn}`,
      after: { 'tls.crt': knownAfterApply, 'tls.key': '(generated)' },
      cause: live && isAccepted(ns) ? 'upkeep' : 'repository',
    },
  );
  return { ...issued, text: knownAfterApply, id, needs: [step], byRepository: !live };
}
