import { canonicalRegistry, formatImage, parseImage } from '../../../kube/image-reference.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import type { Config } from '../config.ts';

/** The names to pull an image by: at its registry's mirrors, and then its own. */
export function pullNames({ trivy: { mirrors = {} } }: Config, image: string): string[] {
  const reference = parseImage(image);
  const its = Object.entries(mirrors).flatMap(([host, list]) =>
    canonicalRegistry(host) === reference.registry ? list : [],
  );
  return [...its.map((registry) => formatImage({ ...reference, registry })), image];
}

/** Tries each in turn. If all fail, it gives every reason, since the last is seldom the one to act on. */
export async function firstSuccess<T>(attempts: (() => Promise<T>)[]): Promise<T> {
  const errors: unknown[] = [];
  for (const attempt of attempts) {
    try {
      return await attempt();
    } catch (error) {
      errors.push(error);
    }
  }
  throw errors.length === 1 ? errors[0] : new TrimtabError([...new Set(errors.map(messageOf))].join(' Then: '));
}
