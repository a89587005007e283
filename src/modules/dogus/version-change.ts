import type { Need, Risk } from '../../model/plan.ts';
import { containerSecurity } from './builtin/security.ts';
import type { Dogu } from './dogu-set.ts';
import { keyTo } from './names.ts';
import { type DeclaredNamespace, whenDeclared } from './namespace.ts';
import { recall } from './records.ts';
import type { Steps } from './steps.ts';
import { notificationSubject } from './tasks/notification.ts';
import { type ExecPod, execPodResources } from './tasks/pods.ts';
import { changesMajor, compareVersions } from './version.ts';

export function changeHeading(name: string, from: string, to: string): string {
  return `${compareVersions(to, from) < 0 ? 'downgrade' : 'upgrade'} ${name} ${from} to ${to}`;
}

export function execPodFor(ns: DeclaredNamespace, dogu: Dogu, suffix: string): { pod: ExecPod; needs: Need[] } {
  const { pullSecret } = ns.set;
  return {
    pod: {
      image: dogu.descriptor.image,
      pullSecret,
      suffix,
      resources: execPodResources,
      securityContext: containerSecurity(dogu),
    },
    needs: whenDeclared(ns.context, keyTo('secret', ns.namespace, pullSecret)),
  };
}

/**
 * What the step that begins an upgrade risks and needs. A major one's notification is what a script of the new image
 * prints, and a plan runs nothing. So until a step has read it, the risk lies on a stand-in for the upgrade: consent to
 * that does not carry over to the step that later shows the text.
 */
export function planUpgradeConsent(
  ns: DeclaredNamespace,
  steps: Steps,
  dogu: Dogu,
  from: string,
): { risks: Risk[]; needs: Need[] } {
  const { version: to, skipScripts } = dogu.spec;
  if (!changesMajor(from, to)) return { risks: [], needs: [] };
  const irreversible = (more?: string): Risk[] => {
    const detail = `${dogu.name} changes its first version number, from ${from} to ${to}, and may convert its data for good.`;
    return [{ type: 'irreversible', detail: more ? `${detail} ${more}` : detail }];
  };
  const script = dogu.descriptor.commands.get('upgrade-notification');
  const { text } = recall(ns.context.records, dogu, 'notification', notificationSubject({ from, to })) ?? {};
  if (text !== undefined || !script || skipScripts?.['upgrade-notification'] === to) {
    return { risks: irreversible(text && `Its upgrade notification:\n${text}`), needs: [] };
  }

  const { pod, needs } = execPodFor(ns, dogu, 'notification');
  const read = steps.task(
    'notification',
    { do: 'notification', pod, script, from, to },
    // It changes nothing of the ecosystem, and must run while the change to the DoguSet is held.
    { summary: `read the upgrade notification of ${to}`, needs, causedBy: [] },
  );
  const silent = steps.task(
    'notification/silent',
    { do: 'requireSilence', from, to },
    {
      summary: 'go on only if that notification is empty',
      risks: irreversible('Only its image can tell its upgrade notification: apply once, and the next plan shows it.'),
      needs: [read],
    },
  );
  return { risks: [], needs: [silent] };
}
