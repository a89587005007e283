import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { memoryCache } from '../../src/source/content-cache.ts';
import { configMap, installation } from '../support/manifests.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { configMapText, loadPath, withInstallation } from './loading.ts';

test('a revision is read as committed, from a work tree or a bare clone', async () => {
  const repo = createRepository({ 'config/i.yaml': installation('prod'), 'config/ä b.yaml': configMap('first') });
  const first = repo.git('rev-parse', 'HEAD');
  repo.remove('config');
  repo.commit();
  const bare = createFolder().path;
  repo.git('clone', '--bare', '.', bare);

  for (const clone of [repo.path, bare]) {
    const { names, repository } = await loadPath(join(clone, 'config'), { ref: 'main~1' });
    expect([names, repository.revision, repository.dirty, repository.path]).toEqual([
      ['first'],
      first,
      false,
      'config',
    ]);
    expect((await loadPath(join(clone, 'config'), { ref: 'main' })).problems).toEqual([
      'The revision has no folder config.',
    ]);
  }
  await expect(loadPath(repo.path, { ref: '--all' })).rejects.toThrow(/names no commit/);
  await expect(loadPath(createFolder().path, { ref: 'main' })).rejects.toThrow(/not in a git repository/);
});

test('a work tree is dirty when it declares something other than its commit does', async () => {
  const repo = createRepository(withInstallation({ '.gitignore': 'local/\n*.log', 'a.yaml': configMap('a') }));
  const isDirty = async () => (await loadPath(repo.path)).repository.dirty;
  repo.write({ 'run.log': 'x', 'plan.json': '{"apiVersion": "trimtab.dev/v1", "kind": "Plan"}' });
  expect(await isDirty()).toBe(false);
  for (const file of ['local/b.yaml', 'b.yaml', 'notes.txt', 'a.yaml']) {
    repo.write({ [file]: configMap('b') });
    expect(await isDirty(), file).toBe(true);
    repo.remove(file);
  }
});

test('attributes and filters take no part in a revision', async () => {
  const attributes = 'a.yaml export-ignore\nb.yaml export-subst filter=mark\n';
  const b = configMapText('b', 'data: {id: "$Format:%H$"}');
  const repo = createRepository(
    withInstallation({ '.gitattributes': attributes, 'a.yaml': configMap('a'), 'b.yaml': b }),
  );
  repo.git('config', 'filter.mark.smudge', 'touch ran; cat');
  const { objects } = await loadPath(repo.path, { ref: 'HEAD' });
  expect(objects).toEqual([configMap('a'), configMap('b', { id: '$Format:%H$' })]);
  expect(existsSync(join(repo.path, 'ran'))).toBe(false);
});

test('a submodule is an error until it is ignored', async () => {
  const repo = createRepository(withInstallation({}));
  repo.git(
    '-c',
    'protocol.file.allow=always',
    'submodule',
    'add',
    createRepository({ 'a.yaml': configMap('a') }).path,
    'vendor',
  );
  repo.commit();
  for (const ref of [undefined, 'HEAD']) {
    expect((await loadPath(repo.path, { ref })).problems).toEqual([
      expect.stringMatching(/^vendor: This is a git submodule/),
    ]);
  }
  repo.commit({ '.trimtabignore': 'vendor/' });
  for (const ref of [undefined, 'HEAD']) expect((await loadPath(repo.path, { ref })).problems).toEqual([]);
});

test.each([undefined, 'HEAD'])('the files at %s stay inside the root', async (ref) => {
  const repo = createRepository(
    withInstallation({ 'chart/Chart.yaml': 'name: a', '.shared/v.yaml': 'mode: 0644', 'bad/Chart.yaml': '' }),
  );
  symlinkSync('../.shared', join(repo.path, 'chart/shared'));
  symlinkSync(createFolder({ 'a.txt': 'outside' }).path, join(repo.path, 'bad/out'));
  repo.commit();
  const { files } = (await loadPath(repo.path, { ref })).repository;

  expect(await files.list('./chart/')).toEqual(['chart/Chart.yaml', 'chart/shared/v.yaml']);
  expect(await files.readValues('chart/shared/v.yaml')).toEqual({ value: { mode: 420 }, sensitive: false });
  expect(readFileSync(join(await files.pathOnDisk('chart'), 'shared/v.yaml'), 'utf8')).toBe('mode: 0644');
  expect([await files.readText('none'), await files.readText('.git/config'), await files.list('none')]).toEqual([
    undefined,
    undefined,
    [],
  ]);
  await expect(files.pathOnDisk('bad')).rejects.toThrow(/leads out/);
  await expect(files.readText('bad/out/a.txt')).rejects.toThrow(/leads out/);
  await expect(files.readText('/a.txt')).rejects.toThrow(/outside/);
});

test('the next commit parses only the files that it changes', async () => {
  const repo = createRepository(withInstallation({ 'a.yaml': configMap('a'), 'b.yaml': configMap('b') }));
  const memory = memoryCache();
  const parsed: string[] = [];
  const cache: typeof memory = {
    ...memory,
    set: (key, ...rest) => void (parsed.push(key.split(' ')[1]!) && memory.set(key, ...rest)),
  };
  await loadPath(repo.path, { ref: 'HEAD', cache });
  for (const name of ['c', 'd', 'e']) {
    parsed.length = 0;
    const { names } = await loadPath(repo.path, { ref: repo.commit({ 'b.yaml': configMap(name) }), cache });
    expect([names, parsed]).toEqual([['a', name], ['b.yaml']]);
  }
});
