import { TrimtabError } from '../../../model/problem.ts';
import type { Check } from '../findings.ts';
import { readJson, trivy, type Workspace, writeInto } from './command.ts';
import { offlineFlags } from './database.ts';
import { checksIn, type Output } from './output.ts';

export interface AuditRequest {
  /**
   * As JSON, and all of one kind. Trivy chooses its checks by the kinds in a batch and then runs them on every
   * object, so one LimitRange would make each Service fail for not being one.
   */
  objects: string[];
  /** Rego, by file name. */
  checks: Record<string, string>;
  withPasses?: boolean;
}

export interface Audit {
  trivyVersion: string;
  /** In the order of the objects. */
  failures: Check[][];
  /** Likewise. They include checks that are not about the object. */
  passes: Check[][];
}

export async function audit(workspace: Workspace, { objects, checks, withPasses }: AuditRequest): Promise<Audit> {
  const rego = Object.entries(checks);
  await Promise.all([
    ...objects.map((json, index) => writeInto(workspace, `objects/${index}.json`, json)),
    ...rego.map(([name, text]) => writeInto(workspace, `checks/${name}`, text)),
  ]);
  const packages = new Set(rego.flatMap(([, text]) => text.match(/^package\s+(\w+)/m)?.[1] ?? []));
  const custom = ['--config-check', 'checks', '--check-namespaces', [...packages].join(), '--rego-error-limit', '0'];
  // Custom checks can read the environment, so they get none.
  await trivy(workspace, [
    ...['config', '--cache-dir', 'cache', '--skip-check-update', ...offlineFlags, ...(rego.length > 0 ? custom : [])],
    ...(withPasses ? ['--include-non-failures'] : []),
    ...['--misconfig-scanners', 'kubernetes', '--format', 'json', '--output', 'audit.json', 'objects'],
  ]);

  const { Results = [], Trivy } = await readJson<Output>(workspace, 'audit.json');
  const byFile = new Map(Results.map((result) => [result.Target, result]));
  const results = objects.map((_, index) => {
    const result = byFile.get(`${index}.json`);
    // Trivy passes over a file that it cannot read, and still succeeds.
    if (!result) throw new TrimtabError('Trivy left an object out of its audit.');
    return checksIn(result);
  });
  const those = (passed: boolean): Check[][] => results.map((all) => all.filter(({ success }) => success === passed));
  return { trivyVersion: Trivy?.Version ?? 'unknown', failures: those(false), passes: those(true) };
}
