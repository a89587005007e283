import { stringify } from 'yaml';
import type { KubeObject } from '../model/object.ts';

/** One YAML document for each object, after a comment that says where it is declared. */
export function manifestsYaml(manifests: { object: KubeObject; source?: string }[]): string {
  // YAML 1.1 quotes `yes` and `on`, as kubectl needs them to be.
  const options = { version: '1.1', lineWidth: 0, indentSeq: false, aliasDuplicateObjects: false } as const;
  return manifests
    .map(
      ({ object, source = '' }) =>
        `---\n# Source: ${source.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, '?')}\n${stringify(object, options)}`,
    )
    .join('');
}
