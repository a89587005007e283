import { type CommitWithFiles, commitsKept, type LastChange } from '../model/commit.ts';
import { groupBy } from '../model/group-by.ts';
import type { Step } from '../model/plan.ts';
import { objectKeyOf } from '../model/step-id.ts';
import type { HistoryEntry } from './history-entry.ts';

/** Places in a sync's list of commits, in which the newest is 0. This one stands for any commit before the list. */
const earlier = -1;

const fileOf = ({ source }: Step): string => source?.replace(/:\d+$/, '') ?? '';

/** By step id, the places of the commits of which one was the last to change the step's object. */
export function suspectsOf(steps: Step[], commits: CommitWithFiles[]): Map<string, number[]> {
  const changes = commits.length > 0 ? steps.filter(({ cause }) => cause === 'repository') : [];
  const byFile = groupBy(changes, fileOf);
  const touched = commits.map(({ files }) => new Set(files));
  const byId = new Map(changes.map((step) => [step.id, step]));
  // A chart or an App may take values from a ConfigMap or a Secret, and from no other manifest.
  const holdsValues = ({ target }: Step): boolean => /^(ConfigMap|Secret)$/.test(target.kind);
  const isManifest = (step: Step): boolean =>
    !step.module && !holdsValues(step) && !step.target.apiVersion?.startsWith('trimtab.dev/');
  const mayFeedModules = commits.map(({ files }) => !files.every((file) => byFile.get(file)?.every(isManifest)));
  const mayFeedApps = commits.map(({ files }) => files.some((file) => byFile.get(file)?.some(holdsValues)));

  /** Its own, and those of the declarations that cause it. */
  const inputsOf = (step: Step): string[] => {
    const causes = new Set([step]);
    for (const { causedBy = [] } of causes) for (const id of causedBy) causes.add(byId.get(id) ?? step);
    return [...causes].flatMap((one) => [fileOf(one), ...(one.shapedBy ?? [])]);
  };

  const suspects = (step: Step): number[] => {
    const [file, inputs] = [fileOf(step), inputsOf(step)];
    const mayFeed = step.module ? mayFeedModules : step.app ? mayFeedApps : [];
    const found: number[] = [];
    for (const [place, files] of touched.entries()) {
      // Nothing else has come of a change to that file.
      if (files.has(file) && byFile.get(file)?.length === 1) return [...found, place];
      if (mayFeed[place] || inputs.some((input) => input === '*' || files.has(input))) found.push(place);
    }
    if (found.length === 0) return [0, earlier];
    return commits.length < commitsKept ? found : [...found, earlier];
  };
  return new Map(changes.map((step) => [step.id, suspects(step)]));
}

/** Undefined if the entry is known to have no change to the object with this key. */
export function lastChangeIn(entry: HistoryEntry, key: string): LastChange | undefined {
  const { commit, earlierCommits = [], plan } = entry;
  const step = plan.steps.findLast(({ id, cause }) => cause === 'repository' && objectKeyOf(id) === key);
  if (!commit || (!step && !plan.shortened)) return undefined;
  const commits = [commit, ...earlierCommits];
  const places = step?.suspects ?? [...commits.keys(), earlier];
  const [newest = commit, ...others] = places.flatMap((place) => commits[place] ?? []);
  return {
    ...newest,
    alternatives: others.length > 0 ? others : undefined,
    orEarlier: places.includes(earlier) || undefined,
  };
}
