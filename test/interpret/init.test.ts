import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configMap, inNamespace } from '../support/manifests.ts';
import { type Contents, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { application, fluxBuild, kustomization, repoURL } from './fixtures.ts';

async function init(files: Contents, ...flags: string[]) {
  const repository = createRepository({ 'apps/shop/a.yaml': inNamespace('shop', configMap('a')), ...files });
  repository.git('remote', 'add', 'origin', repoURL.replace('//', '//user:token@'));
  const run = (...args: string[]) => trimtab(args, { cwd: repository.path });
  const { stdout } = await run('init', ...flags);
  const written = repository.git('status', '--porcelain', '-uall').split('\n');
  expect(written).toEqual(
    stdout
      .trim()
      .split('\n')
      .map((file) => `?? ${file}`),
  );
  return { ...repository, run, written: stdout.trim().split('\n'), validated: await run('validate') };
}

test('init adds one file to each cluster of a Flux repository, which Flux does not read', async () => {
  const { written, validated, read, path, run } = await init({
    'clusters/prod/all.yaml': kustomization('all'),
    'clusters/staging/kustomization.yaml': { resources: ['../../base'] },
    'base/kustomization.yaml': { resources: ['shop.yaml'] },
    'base/shop.yaml': kustomization('shop'),
    'apps/all/shop.yaml': kustomization('shop'),
  });
  expect(written).toEqual(['clusters/prod/trimtab.json', 'clusters/staging/trimtab.yaml']);
  expect(parse(read(written[0]!))).toMatchObject({
    metadata: { name: 'prod' },
    spec: { interpret: ['flux'], repository: { urls: [repoURL] } },
  });
  expect(validated.stdout).toMatch(/prod is valid: 1 manifest.*\n.*staging is valid: 1 manifest/);
  expect(await fluxBuild(kustomization('flux-system'), `${path}/clusters/prod`)).toMatchObject([
    { kind: 'Kustomization' },
  ]);
  expect(await run('init')).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('nothing was written') });
});

test('init finds the outermost Application, even at the root', async () => {
  const { written, validated, read } = await init(
    {
      'root.yaml': application('all'),
      'apps/all/shop.yaml': application('shop'),
      'unused/a.yaml': configMap('unused'),
    },
    '--cluster=edge',
  );
  expect(read(written.join())).toMatch(/^# \+argocd:skip-file-rendering\n/);
  expect(validated.stdout).toMatch(/Installation edge in \. is valid: 1 manifest/);
});

test('init refuses --shadow where there is no other tool to apply the repository', async () => {
  const { path, git } = createRepository({ 'a.yaml': configMap('a') });
  expect(await trimtab(['init', '--shadow'], { cwd: path })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('--shadow is for a Flux or Argo CD repository'),
  });
  expect(git('status', '--porcelain')).toBe('');
});
