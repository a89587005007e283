import type { LiveReader } from '../../kube/client.ts';
import { sameJson } from '../../model/json.ts';
import type { Plan } from '../../model/plan.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Loaded, Repository } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import { type ClusterView, installationRefOf } from '../../planner/live/cluster-view.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { failedPlan, plan } from '../../planner/planner.ts';
import { Concealment } from './concealment.ts';
import { confine, mayInspect } from './confinement.ts';
import { underBaseRules, withProposedRules } from './safeguards.ts';

export interface UntrustedPlanOptions {
  /** Its Installation and Policies are in force. */
  base: Repository;
  view: ClusterView;
  live: LiveReader;
  modules: ModuleEntry[];
  scan: boolean;
}

/** The plan of files that nobody has approved, fit to be shown to whoever wrote them. */
export async function planUntrusted(loaded: Loaded, options: UntrustedPlanOptions): Promise<Plan> {
  const { base, view } = options;
  const { state } = view;
  const installation = base.installation.name;
  const refused = (problems: Problem[]): Plan => failedPlan({ problems, notices: [] }, installation);
  if (!loaded.repository) return failedPlan(loaded, installation);

  const { value, position } = loaded.repository.installation;
  if (!sameJson(installationRefOf(value), state.installationRef)) {
    const message = "The Installation's name or namespace changes, which makes it another installation.";
    return refused([invalid(message, position, 'Put the new one in a folder of its own.')]);
  }
  const { repository, problems } = await confine(underBaseRules(loaded.repository, base), base, options.modules);
  if (problems.length > 0) return refused(problems);

  const concealment = new Concealment(options.live, state);
  const { live } = concealment;
  const scan = options.scan && (await mayInspect(repository, base, options.modules));
  const modules = concealment.forModules(options.modules);
  const planned = await plan({ repository, view, live, modules, scan, untrusted: true });
  const settings = settingsOf(repository.installation.value);
  const planning = {
    installation,
    settings,
    state,
    live,
    discovery: await live.discovery(),
  };
  return withProposedRules(concealment.applyTo(planned.plan), loaded.repository, planning);
}
