import { parseJsonObject } from '../../../model/json.ts';
import { TrimtabError } from '../../../model/problem.ts';
import type { Route } from '../builtin/service.ts';

/** A web route in the terms of a proxy. */
export type Path = {
  /** Unique within the dogu, and fit to be part of an object's name. */
  name: string;
  port: number;
  path: string;
  regex?: { pattern: string; replacement: string };
};

const withoutEndSlash = (path: string): string => path.replace(/\/$/, '');

export function pathsOf(dogu: string, routes: Route[]): Path[] {
  const names = routes.map(
    ({ name }) =>
      name
        .toLowerCase()
        .match(/[a-z0-9]+/g)
        ?.join('-') ?? dogu,
  );
  const paths = routes.map((route, index): Path => {
    const given = names[index] as string;
    const name = names.indexOf(given) === index ? given : `${given}-${index}`;
    const [from, to] = endsOf(dogu, route).map(withoutEndSlash) as [string, string];
    const pattern = `^${from.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(/|$)(.*)`;
    return {
      name,
      port: route.port,
      path: from || '/',
      ...(from !== to && { regex: { pattern, replacement: `${to}/$2` } }),
    };
  });
  // SERVICE_TAGS holds for every port of an image, and a path can lead to only one.
  return paths.filter(({ path }, index) => paths.findIndex((other) => other.path === path) === index);
}

/** The path that is asked for, and the one that the dogu gets. */
function endsOf(dogu: string, { location, pass, rewrite }: Route): [string, string] {
  if (!rewrite) return [location, pass];
  const { pattern, rewrite: target = '' } = parseJsonObject(rewrite.replace(/^'|'$/g, '')) ?? {};
  if (typeof pattern !== 'string' || typeof target !== 'string') {
    throw new TrimtabError(
      `SERVICE_REWRITE in the image of ${dogu} has no pattern and rewrite.`,
      'Correct the image, or set "routing: {mode: none}".',
    );
  }
  return [pattern.replace(/^\/?/, '/'), target.replace(/^\/?/, '/')];
}
