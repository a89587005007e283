import { posix } from 'node:path';
import { healthOf } from '../../../health/health.ts';
import type { Need } from '../../../model/plan.ts';
import type { StepDetails } from '../../../planner/module.ts';
import { hasDataVolume } from '../descriptor.ts';
import type { Dogu } from '../dogu-set.ts';
import { podsOf } from '../ecosystem.ts';
import { keyTo, marks, specName, taskId } from '../names.ts';
import type { DeclaredNamespace } from '../namespace.ts';
import { scriptTask } from '../records.ts';
import type { Router } from '../routing/router.ts';
import { at, type Steps } from '../steps.ts';
import { changeHeading, execPodFor, planUpgradeConsent } from '../version-change.ts';
import { claimOf, expansionOf } from './claim.ts';
import { deploymentOf, type Runtime } from './deployment.ts';
import { registryEntryOf } from './local-registry.ts';
import { planService } from './plan-image.ts';
import { containerSecurity } from './security.ts';
import type { TargetVersion, Upgrade } from './target-version.ts';
import { stateFolder } from './volumes.ts';

/** The steps that replace a dogu's pod, in the one order that is safe. */
export class Rollout {
  readonly #ns: DeclaredNamespace;
  readonly #steps: Steps;
  readonly #targetVersion: TargetVersion;
  readonly #runtime: Runtime;

  constructor(ns: DeclaredNamespace, steps: Steps, targetVersion: TargetVersion, runtime: Runtime) {
    this.#ns = ns;
    this.#steps = steps;
    this.#targetVersion = targetVersion;
    this.#runtime = runtime;
  }

  /** Whether the plan changes the Deployment. */
  get changesPod(): boolean {
    const { dogu, upgrade } = this.#targetVersion;
    return (
      upgrade !== undefined ||
      !this.#hasFinalSpec ||
      expansionOf(dogu, this.#ns.live.claim.get(dogu.name)) !== undefined
    );
  }

  get #hasFinalSpec(): boolean {
    const { dogu } = this.#targetVersion;
    const wanted = deploymentOf(this.#ns.set, dogu, this.#runtime).metadata.annotations?.[marks.rollout];
    return this.#ns.live.deployment.get(dogu.name)?.metadata.annotations?.[marks.rollout] === wanted;
  }

  /** `details` are those of the step that starts the dogu: its `needs` are all that the dogu reads and calls. */
  plan(details: StepDetails & { needs: Need[] }, router: Router): Need {
    const [ns, steps, { dogu, upgrade }] = [this.#ns, this.#steps, this.#targetVersion];
    const volume = this.#planVolume();
    const ready = [...details.needs, ...volume.needs];
    const prepared = upgrade ? this.#planPreUpgrade(upgrade, ready, volume.stops) : [];

    const earlier = upgrade
      ? { [upgrade.from.version]: upgrade.from.json }
      : ns.live.configMap.get(specName(dogu.name))?.data;
    const registered = steps.object(registryEntryOf(dogu, dogu.descriptor, earlier), {
      needs: upgrade && [...ready, ...prepared],
    });
    const switching = {
      ...details,
      needs: [...ready, ...prepared, registered, ...planService(ns, steps, this.#targetVersion, router, prepared)],
    };
    const last = (upgrade && this.#planSwitch(upgrade, switching)) ?? switching;
    const started = steps.object(deploymentOf(ns.set, dogu, this.#runtime), last);
    if (upgrade) {
      const summary = `record ${dogu.descriptor.version} as installed`;
      steps.task('upgrade/end', { do: 'markUpgrade', serial: upgrade.serial }, { summary, needs: [started] });
    }
    return started;
  }

  /** The dogu as it has been until this plan. */
  #before(stopped: boolean): Dogu {
    const { dogu, upgrade } = this.#targetVersion;
    const descriptor = upgrade && !upgrade.switched ? upgrade.from : dogu.descriptor;
    return { ...dogu, descriptor, spec: { ...dogu.spec, stopped } };
  }

  /** Many drivers can grow a volume only while nothing uses it. */
  #planVolume(): { needs: Need[]; stops: boolean } {
    const [{ live, set }, steps, { dogu }] = [this.#ns, this.#steps, this.#targetVersion];
    const { name, namespace, spec } = dogu;
    const deployment = live.deployment.get(name);
    const lingers = !deployment && podsOf(live, name).length > 0;
    const exited = lingers
      ? [steps.task('await-exit', { do: 'awaitExit' }, { summary: 'wait until its earlier pod has gone' })]
      : [];
    if (!hasDataVolume(dogu.descriptor)) {
      steps.retain(keyTo('claim', namespace, name));
      return { needs: exited, stops: false };
    }

    const claim = live.claim.get(name);
    const wantedClass = spec.resources?.storageClassName;
    if (claim && wantedClass && wantedClass !== claim.spec?.storageClassName) {
      steps.notice(`The volume of ${name} keeps its storage class; "${wantedClass}" would apply only to a new one.`);
    }
    const size = expansionOf(dogu, claim);
    if (!size) return { needs: [...exited, steps.object(claimOf(dogu, claim))], stops: false };

    const stop = { phase: 'stop', summary: 'stop it, so that its volume can grow' };
    const stopped = deployment
      ? [at('healthy', steps.object(deploymentOf(set, this.#before(true), this.#runtime), stop))]
      : exited;
    const raised = steps.object(claimOf(dogu, claim), { needs: stopped });
    const summary = `wait until the volume has ${size}`;
    return {
      needs: [steps.task('await-volume', { do: 'awaitVolume', size }, { summary, needs: [raised] })],
      stops: true,
    };
  }

  #pendingScript(
    name: 'pre-upgrade' | 'post-upgrade',
    { serial }: Upgrade,
  ): { path: string; skipped: boolean } | undefined {
    const { dogu } = this.#targetVersion;
    const path = dogu.descriptor.commands.get(name);
    const hasRun = this.#ns.context.journal(taskId(dogu, scriptTask(name, serial))) === 'finished';
    return path && !hasRun ? { path, skipped: dogu.spec.skipScripts?.[name] === dogu.descriptor.version } : undefined;
  }

  #planScript(name: string, upgrade: Upgrade, path: string | undefined, runsIn: string, needs: Need[]): Need {
    const command = path ? [path, upgrade.from.version, this.#targetVersion.dogu.descriptor.version] : undefined;
    const summary = command ? `run its ${name} script: ${command.join(' ')}` : `skip its ${name} script`;
    return this.#steps.task(
      scriptTask(name, upgrade.serial),
      { do: 'upgradeScript', name, runsIn, command },
      { summary, once: true, needs },
    );
  }

  #planPreUpgrade(upgrade: Upgrade, ready: Need[], isStopped: boolean): Need[] {
    const [ns, steps, { dogu }] = [this.#ns, this.#steps, this.#targetVersion];
    const from = upgrade.from.version;
    const script = this.#pendingScript('pre-upgrade', upgrade);
    if (!script || upgrade.switched) return [];
    if (script.skipped) return [this.#planScript('pre-upgrade', upgrade, undefined, from, ready)];

    const live = ns.live.deployment.get(dogu.name)?.spec;
    const needs = [...ready];
    if (isStopped || !live?.replicas || live.template.spec?.containers[0]?.command) {
      const phase = 'before-upgrade';
      const registered = steps.object(registryEntryOf(dogu, upgrade.from), { phase });
      const details = {
        phase,
        summary: `start ${from}, which the pre-upgrade script needs`,
        needs: [...ready, registered],
      };
      needs.push(at('healthy', steps.object(deploymentOf(ns.set, this.#before(false), this.#runtime), details)));
    }
    const { pod, needs: pullSecret } = execPodFor(ns, dogu, 'execpod');
    const copy = posix.join(this.#writableFolder(), 'pre-upgrade', posix.basename(script.path));
    const copied = steps.task(
      'upgrade/copy-script',
      { do: 'copyScript', pod, path: script.path, into: from, copy },
      {
        summary: `copy ${script.path} from the new image into the running pod`,
        needs: [...needs, ...pullSecret],
      },
    );
    return [this.#planScript('pre-upgrade', upgrade, copy, from, [copied])];
  }

  /** Where the old version's container can take a file. It may be the live one, or one that this plan starts. */
  #writableFolder(): string {
    const live = this.#ns.live.deployment.get(this.#targetVersion.dogu.name)?.spec.template.spec?.containers[0];
    const contexts = [live?.securityContext, containerSecurity(this.#before(false))];
    return contexts.some((context) => context?.readOnlyRootFilesystem) ? stateFolder : '/tmp';
  }

  /** The first start of the new version, unless that is over. Gives the details of the step that follows it. */
  #planSwitch(upgrade: Upgrade, details: StepDetails): StepDetails | undefined {
    const [ns, { dogu }] = [this.#ns, this.#targetVersion];
    const { version } = dogu.descriptor;
    const script = this.#pendingScript('post-upgrade', upgrade);
    const live = ns.live.deployment.get(dogu.name);
    if (!script && upgrade.switched && (!live || this.#hasFinalSpec || healthOf(live).state === 'healthy'))
      return undefined;

    const deployment = deploymentOf(ns.set, dogu, { ...this.#runtime, upgrading: true });
    const switched = this.#steps.object(deployment, { ...details, phase: 'upgrade', summary: `start ${version}` });
    const needs = [...(details.needs ?? []), at('healthy', switched)];
    // Not healthy, only running: a dogu may put off its start until the script has ended.
    if (script)
      needs.push(
        this.#planScript('post-upgrade', upgrade, script.skipped ? undefined : script.path, version, [
          at('running', switched),
        ]),
      );
    return { summary: 'restore the usual time to start', needs };
  }
}

/** Opens an upgrade, or closes one that was given up. Whatever else the plan does to the dogu comes after that. */
export function planUpgradeMark(
  ns: DeclaredNamespace,
  steps: Steps,
  { dogu, upgrade, abandoned }: TargetVersion,
): Need[] {
  if (abandoned)
    return [
      steps.task(
        'upgrade/end',
        { do: 'markUpgrade', serial: abandoned },
        { summary: 'give up the upgrade that was begun' },
      ),
    ];
  if (!upgrade || upgrade.begun) return [];
  const [from, to] = [upgrade.from.version, dogu.descriptor.version];
  return [
    steps.task(
      'upgrade',
      { do: 'markUpgrade', serial: upgrade.serial, from, to },
      {
        action: 'update',
        summary: changeHeading(dogu.name, from, to),
        before: { name: upgrade.from.fullName, version: from },
        after: { name: dogu.fullName, version: to },
        ...planUpgradeConsent(ns, steps, dogu, from),
      },
    ),
  ];
}
