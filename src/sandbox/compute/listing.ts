import { valueAt } from '../../model/json.ts';
import { invalidField } from './refusal.ts';
import type { Instance } from './resources.ts';

const largestPage = 500;

/** One page of the VMs that pass the query's filter, in the order of their paths. */
export function pageOf(instances: Instance[], query: URLSearchParams): { items: Instance[]; nextPageToken?: string } {
  const size = Number(query.get('maxResults') ?? 0);
  if (!(size >= 0 && size <= largestPage)) invalidField('maxResults', `It must be from 0 to ${largestPage}.`);
  const after = Buffer.from(query.get('pageToken') ?? '', 'base64url').toString();
  const rest = instances
    .filter(({ selfLink }) => selfLink > after)
    .filter(parseFilter(query.get('filter')))
    .sort((left, right) => (left.selfLink < right.selfLink ? -1 : 1));
  const items = rest.slice(0, size || largestPage);
  const last = rest.length > items.length ? items.at(-1) : undefined;
  return { items, nextPageToken: last && Buffer.from(last.selfLink).toString('base64url') };
}

/** One comparison: `name eq REGEX`, `labels.k = "v"` or `labels.k:*`. */
function parseFilter(filter: string | null): (instance: Instance) => boolean {
  if (!filter) return () => true;
  const [, field = '', operator, , value] =
    /^([\w.-]+)\s*( eq | ne |!=|=|:)\s*(["']?)([^\s"']+)\3$/.exec(filter) ??
    invalidField('filter', 'The stand-in takes a single comparison.');
  const read = (instance: Instance): unknown => valueAt(instance, field.split('.'));
  if (operator === ' eq ' || operator === ' ne ') {
    const pattern = new RegExp(`^(?:${value})$`);
    return (instance) => pattern.test(String(read(instance) ?? '')) === (operator === ' eq ');
  }
  if (operator === ':' && value === '*') return (instance) => read(instance) !== undefined;
  return (instance) => (read(instance) === value) === (operator !== '!=');
}
