// The repository as a set of units. Each version of a unit has a mark, which shows in what the agent writes for it.

/** The version of a unit that a commit does not have, and the content of an object that is deleted. */
export const absent = 'absent';

/** The mark of each unit in one commit. Units and objects go by `Kind/name`. */
export type Tree = Record<string, string>;

export const versionIn = (tree: Tree, unit: string) => tree[unit] ?? absent;
export const markOf = (serial: number) => `mark-${String(serial).padStart(5, '0')}`;
/** A DoguSet with such a mark purges the dogu `wiki`, and a Deployment's pods crash. */
export const harmfulMarkOf = (serial: number) => markOf(90_000 + serial);
export const isHarmful = (version: string) => version.startsWith('mark-9');
export const marksIn = (text: string) => text.match(/mark-\d{5}/g) ?? [];

/** `late` waits for `web`, which is slow to become healthy, so a commit that changes both can be caught half applied. */
export const manifests = [
  'ConfigMap/plain',
  'ConfigMap/late',
  'Secret/sealed',
  'Deployment/web',
  'ConfigMap/in-app',
  'Person/ann',
];

/** These change without a commit: with a Secret in the cluster, or with a branch of another repository. */
export const moving = ['ConfigMap/substituted', 'ConfigMap/looked-up', 'ConfigMap/remote'];

/** No diff shows the marks of these. */
export const isSecret = (unit: string) => /^Secret\/|\/(substituted|looked-up)$/.test(unit);

/** An App of its own, whose release can fail. */
export const canary = 'Deployment/canary';
/** A commit that has it sets `onFailure: rollback`. */
export const rollsBack = 'Installation/chaos';

export const armor = 'CloudArmorPolicy/europe-west1/armor';

/** Only a purge deletes these. `Script/db` is deleting when it revokes an account. */
export const isOfWiki = (object: string) => /\/(dogu-spec-)?wiki(?!-ingress)(-.+)?$|^Script\//.test(object);
export const isData = (object: string) => /^(PersistentVolumeClaim|Script)\/|-config$/.test(object);

/** The objects that each declaration causes. */
const declarations: Record<string, RegExp> = {
  'HelmChart/store': /^\w+\/(store|store-extra|migrate)$/,
  'NodePolicy/game': /^NodePolicyAttachment\/game-/,
  // Its pool starts with no nodes, so at first it causes nothing.
  'NodePolicy/spare': /^NodePolicyAttachment\/spare-/,
  'Webhook/guard.example.com': /\/(guard-tls|chaos\.guard\.example\.com)$/,
  'Webhook/convert': /\/(convert-tls|folk\.shop\.example\.com)$/,
  'SecurityPolicy/armor': /^CloudArmorPolicy\//,
  'Defaults/tiers': /\/(chaos\.tiers\.defaults\.trimtab\.dev|trimtab-chaos-admission)$/,
  'Scanners/default': /\/(trimtab-chaos-scanners|.*\.aquasecurity\.github\.io)$/,
  'DoguSet/ces': /\/((app|db|wiki)(-.+)?|global-config|dogu-spec-.+|k8s-dogu-.+)$/,
};

export const changing = [...manifests, ...Object.keys(declarations)];
export const isDeclaration = (unit: string) => unit in declarations;

/** An object that no declaration causes is a unit by itself, whether or not a commit has it. */
export function unitOf(object: string) {
  return Object.keys(declarations).find((unit) => declarations[unit]!.test(object)) ?? object;
}

/** A commit that has it is denied. */
export const forbidden = 'ConfigMap/forbidden';

/** For each unit that a Policy can hold, the target of the one step that it holds. The unit's others must wait too. */
export const heldTargets: Record<string, string> = {
  'ConfigMap/plain': 'ConfigMap/plain',
  'Secret/sealed': 'Secret/sealed',
  'Deployment/web': 'Deployment/web',
  'ConfigMap/in-app': 'ConfigMap/in-app',
  'HelmChart/store': 'ConfigMap/store',
  'NodePolicy/game': 'NodePolicyAttachment/game-1/nic0',
  'Webhook/guard.example.com': 'ValidatingWebhookConfiguration/chaos.guard.example.com',
  'Defaults/tiers': 'Defaults/tiers',
  'Scanners/default': 'ConfigMap/trimtab-chaos-scanners',
  'DoguSet/ces': 'ConfigMap/global-config',
};

/** The Policy that holds a unit. It is a unit too. */
export const holdOn = (unit: string) => `Policy/hold-${unit.replace(/\W/g, '-').toLowerCase()}`;

export const doguHealth = 'ConfigMap/k8s-dogu-operator-dogu-health';

/** Whether a step with this target may write this object. Some of a dogu's steps write more than their target. */
export function covers(target: string, object: string) {
  const [kind, name] = target.split('/');
  if (kind === 'Service' && object === `NetworkPolicy/${name}-ingress`) return true;
  // An account is made by a script in the producer's pod, and kept in the consumer's Secret.
  if (kind === 'Dogu' && [`Secret/${name}-config`, 'Script/db'].includes(object)) return true;
  // A purge withdraws the dogu from service, and deletes its configuration.
  const withdrawn = [`Service/${name}`, `NetworkPolicy/${name}-ingress`, `ConfigMap/${name}-config`, doguHealth];
  return target === object || (target === 'Dogu/wiki' && withdrawn.includes(object));
}

/** No step may run in the first `closed` milliseconds of each `period`. */
export const denyWindow = { period: 30_000, closed: 4000 };
