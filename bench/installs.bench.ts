// A tiny repository and other projects' real installs, through every command that reads a repository.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { createFolder, createRepository } from '../test/support/repository.ts';
import { compareWith, emptyCache, onEmptyCluster, settle, timeKubectl, timeTrimtab } from './contenders.ts';
import { objectsIn, reportFloor, timeFloor } from './floor.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

function upstreamFiles(name: string): Record<string, string> {
  const data = process.env.TRIMTAB_UPSTREAM_DATA;
  if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA to the folder with the upstream data.');
  const cwd = join(data, 'manifests', name);
  return Object.fromEntries(
    globSync('**/*.yaml', { cwd }).map((file) => [
      file.startsWith('setup/') ? file : `apps/${file}`,
      readFileSync(join(cwd, file), 'utf8'),
    ]),
  );
}

export default async function (report: Report) {
  const installs = [
    { name: '5 objects', files: benchmarkFiles({ apps: 1 }), stages: [['namespaces', 'apps']] },
    { name: 'ingress-nginx', files: upstreamFiles('ingress-nginx'), stages: [['apps']] },
    { name: 'microservices-demo', files: upstreamFiles('microservices-demo'), stages: [['apps']] },
    // kubectl cannot apply a CRD and its objects in one run.
    { name: 'kube-prometheus', files: upstreamFiles('kube-prometheus'), stages: [['setup'], ['apps']] },
  ];
  for (const { name, files, stages } of installs) {
    const { path } = createRepository({ ...files, 'installation.yaml': installationFile() });
    const [apply, plan, folders] = [['apply', path, '--yes', '--no-wait'], ['plan', path], stages.flat()];
    const objects = objectsIn(Object.values(files)).filter(({ kind }) => !kind.endsWith('List'));
    const compare = (what: string, ours: number, theirs: number) =>
      compareWith(report, 'kubectl', `${name}, ${what}`, [ours, theirs], objects.length < 50 ? 1 : 2);

    const kubectlFirstApply = await onEmptyCluster(async (cluster) => {
      let seconds = 0;
      for (const stage of stages) {
        seconds += await timeKubectl(cluster, 'apply', path, { folders: stage });
        // Not counted, which favours kubectl: the server needs a moment to serve new kinds.
        await settle();
      }
      return seconds;
    });
    await onEmptyCluster(async (cluster) => {
      const cache = emptyCache();
      const time = (args: string[]) => median(3, () => timeTrimtab(cluster, args, cache));
      const alone = (what: string, value: number) => report({ name: `${name}, ${what}`, value, unit: 's' });
      alone('validate, no cache', await median(3, () => timeTrimtab(cluster, ['validate', path], emptyCache())));
      const saved = `${createFolder({}).path}/plan.json`;
      alone('first plan, as JSON', await time([...plan, '--format=json', '--out', saved]));
      alone('first plan, as Markdown', await time([...plan, '--format=markdown']));
      alone('first plan, as HTML', await time([...plan, '--format=html']));

      compare('first apply', await timeTrimtab(cluster, apply, emptyCache()), kubectlFirstApply);
      await settle();
      const cold = await median(3, () => timeTrimtab(cluster, plan, emptyCache()));
      const [warm, idle] = [await time([...plan, '--detailed-exitcode']), await time(apply)];
      const diff = await median(3, () => timeKubectl(cluster, 'diff', path, { folders }));
      compare('plan, no cache', cold, diff);
      compare('plan, second run', warm, diff);
      reportFloor(report, `${name}, plan`, [await median(3, () => timeFloor(cluster, [{ list: objects }])), diff]);
      compare('apply, nothing changed', idle, await median(3, () => timeKubectl(cluster, 'apply', path, { folders })));
    });
  }

  const init = () => timeTrimtab({ kubeconfig: '' }, ['init', createFolder({}).path], emptyCache());
  report({ name: '`init`', value: await median(3, init), unit: 's' });
  const sandbox = () => timeTrimtab({ kubeconfig: '' }, ['sandbox', '--', 'true'], emptyCache());
  report({ name: '`sandbox`, from start to end', value: await median(3, sandbox), unit: 's' });
}
