import type { ChartSpec } from '../context.ts';
import type { ValueOf } from '../fields.ts';
import { unlessEmpty } from '../foreign.ts';
import type { ignoreRules } from './fields.ts';

/** The empty pointer is the whole object. */
const everything = ['spec', 'data', 'binaryData', 'rules', 'webhooks', 'metadata.labels', 'metadata.annotations'];

export function ignoreOf(rules: ValueOf<typeof ignoreRules> = []): ChartSpec['ignore'] {
  return unlessEmpty(
    rules
      .filter(({ paths }) => paths.length > 0)
      .map(({ paths, target }) => ({ target, fields: paths.flatMap((path) => path || everything) })),
  );
}
