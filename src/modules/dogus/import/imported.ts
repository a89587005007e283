import type { DoguSet } from '../../../generated/dogu-set.ts';

/** What an import has found. `notes` name all that it left out, and never quote a value. */
export interface Imported {
  spec: DoguSet['spec'];
  notes: string[];
}

/** Where the operator has its registry's address and login. */
export const registrySecret = 'k8s-dogu-operator-dogu-registry';
export const defaultRegistry = { url: 'https://dogu.cloudogu.com/api/v2', secretRef: { name: registrySecret } };

/** No descriptor says which global keys are secret, and people put secrets in keys that are not marked. */
export function looksSecret(key: string): boolean {
  return !key.startsWith('password-policy/') && /(password|passwd|pwd|secret|token|credentials?|[._/]key)$/i.test(key);
}

export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.values(value).some((item) => item !== undefined) ? value : undefined;
}
