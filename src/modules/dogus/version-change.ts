import type { Need, Risk } from '../../model/plan.ts';
import { containerSecurity } from './builtin/security.ts';
import type { Dogu } from './dogu-set.ts';
import { keyTo } from './names.ts';
import { recall } from './records.ts';
import { type Site, whenDeclared } from './site.ts';
import type { Steps } from './steps.ts';
import type { ExecPod } from './tasks/pods.ts';
import { changesMajor, compareVersions } from './version.ts';

export function changeHeading(name: string, from: string, to: string): string {
  return `${compareVersions(to, from) < 0 ? 'downgrade' : 'upgrade'} ${name} ${from} to ${to}`;
}

const notificationSubject = (from: string, to: string): string => `${from} ${to}`;

export function execPodFor(site: Site, dogu: Dogu, suffix: string): { pod: ExecPod; needs: Need[] } {
  const { pullSecret } = site.set;
  // Stated only because a quota may demand it; `sleep` needs next to nothing.
  const resources = { limits: { cpu: '500m', memory: '128Mi' }, requests: { cpu: '10m', memory: '16Mi' } };
  return {
    pod: { image: dogu.descriptor.image, pullSecret, suffix, resources, securityContext: containerSecurity(dogu) },
    needs: whenDeclared(site.context, keyTo('secret', site.namespace, pullSecret)),
  };
}

export function upgradeRisks(site: Site, dogu: Dogu, from: string): Risk[] {
  const { name, descriptor, spec } = dogu;
  if (!changesMajor(from, spec.version)) return [];
  const { text } = recall(site.context.records, dogu, 'notification', notificationSubject(from, spec.version)) ?? {};
  const unread = text === undefined && descriptor.commands.has('upgrade-notification');
  const detail = [
    `${name} changes its first version number, from ${from} to ${spec.version}, and may convert its data for good.`,
    unread && 'It has an upgrade notification: apply without allowing this step, and the next plan shows it.',
    text && `Its upgrade notification: ${text}`,
  ];
  return [{ type: 'irreversible', detail: detail.filter(Boolean).join(' ') }];
}

/** The notification is what a script of the new image prints. A plan runs nothing, so a step that is not held does. */
export function planNotification(site: Site, steps: Steps, dogu: Dogu, from: string): void {
  const to = dogu.spec.version;
  const script = dogu.descriptor.commands.get('upgrade-notification');
  const subject = notificationSubject(from, to);
  if (!script || !changesMajor(from, to) || recall(site.context.records, dogu, 'notification', subject)) return;
  const { pod, needs } = execPodFor(site, dogu, 'notification');
  const summary = `read the upgrade notification of ${to}`;
  steps.task('notification', { do: 'notification', pod, command: [script, from, to], subject }, { summary, needs });
}
