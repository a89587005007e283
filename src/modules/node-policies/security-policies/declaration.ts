import type { SecurityPolicy as Document } from '../../../generated/security-policy.ts';
import type { SecurityPolicy } from '../security-policy.ts';
import { byPriority, type Content } from './content.ts';
import { matchOf } from './match.ts';

/** A SecurityPolicy, parsed. */
export interface DeclaredPolicy {
  name: string;
  /** One for each region. */
  policies: SecurityPolicy[];
  content: Content;
  isKept: boolean;
}

export function declaredPolicyOf(document: unknown): DeclaredPolicy {
  const { metadata, spec } = document as Document;
  const { project, regions, description, defaultAction, rules = [], userDefinedFields = [] } = spec;
  const { name } = metadata;
  return {
    name,
    policies: regions.map((region) => ({
      project,
      region,
      name,
      path: `projects/${project}/regions/${region}/securityPolicies/${name}`,
    })),
    content: {
      description: description || undefined,
      defaultAction,
      rules: rules
        .map(({ priority, action, match, description, preview }) => ({
          priority,
          action,
          match: matchOf(match),
          description: description || undefined,
          preview: preview || undefined,
        }))
        .sort(byPriority),
      userDefinedFields: userDefinedFields.map(({ mask, ...field }) => ({
        ...field,
        // YAML reads an unquoted 0x1fff as a number.
        mask: typeof mask === 'number' ? `0x${mask.toString(16)}` : mask,
      })),
    },
    isKept: spec.onRemoval === 'keep',
  };
}
