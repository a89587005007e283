import { execFileSync } from 'node:child_process';
import { programPath } from '../../src/programs/index.ts';
import { type Contents, createFolder } from '../support/repository.ts';

const [keygen, sops] = [await programPath('age-keygen'), await programPath('sops')];

export const newAgeKey = () => execFileSync(keygen, { encoding: 'utf8', stdio: 'pipe' });
export const key = newAgeKey();
export const valuesOnly = ['--encrypted-regex', '^(data|stringData)$'];

/** Encrypts for `key`. The file's name tells sops the format. */
export function encrypt(name: string, content: Contents[string], flags: string[] = []) {
  const cwd = createFolder({ [name]: content }).path;
  return execFileSync(sops, ['--encrypt', '--age', /age1\w+/.exec(key)![0], ...flags, name], { cwd, encoding: 'utf8' });
}
