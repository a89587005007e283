import type { GitReference } from './git-origin.ts';
import type { OciReference } from './oci-origin.ts';
import type { ChartReference, FileReference } from './web-origins.ts';

export interface SecretRef {
  name: string;
  /** By default the installation's own. */
  namespace?: string;
}

export type Reference = (GitReference | OciReference | FileReference | ChartReference) & { secretRef?: SecretRef };

export function urlOf(reference: Reference): string {
  if ('git' in reference) return reference.git;
  if ('oci' in reference) return reference.oci;
  return 'file' in reference ? reference.file : `${reference.repository.replace(/(?<!\/)\/+$/, '')}/${reference.chart}`;
}

/** Also takes git's `user@host:path`. Undefined for what is no address. */
export function parseAddress(address: string): URL | undefined {
  const url = address.replace(/^([\w.-]+@[\w.-]+):(?!\/\/)\/?/, 'ssh://$1/');
  return /^(https?|ssh|git|oci|file):\/\/(?!-)[^\s\\]+$/.test(url) && URL.canParse(url) ? new URL(url) : undefined;
}

/** The scheme, host and port. `URL.origin` has none for ssh or oci. */
export function serverOf({ protocol, host }: URL): string {
  return `${protocol}//${host.toLowerCase()}`;
}

/** Whether an address is this one, or lies below it. */
export function covers(prefix: string, url: URL): boolean {
  const allowed = parseAddress(prefix.trim());
  const pathOf = ({ pathname }: URL): string => `${pathname.replace(/(\.git)?(?<!\/)\/*$/, '')}/`;
  return !!allowed && serverOf(allowed) === serverOf(url) && pathOf(url).startsWith(pathOf(allowed));
}
