import { posix } from 'node:path';
import type { Installation } from '../../generated/installation.ts';
import type { Notice } from '../../model/problem.ts';
import type { Declaration, Manifest } from '../../model/repository.ts';
import { isDeclaration, isInstallation } from '../declarations.ts';
import type { Documents } from '../documents.ts';
import { localPathOf } from '../read-folder.ts';
import { isInside } from '../tree/tree.ts';
import type { Built } from './build.ts';

/** The one file that is added to another tool's repository is no App's, since that tool does not read it. */
export function isBesideInstallation({ position }: Manifest, installation: Declaration<Installation>): boolean {
  return !!installation.value.spec.interpret?.length && position.file === installation.position.file;
}

/**
 * An App's folder may lie inside the Installation's. What is in it, or is read by its build, is then the App's and not
 * loose. An App's own declaration stays, and so do the Installation and the Policies beside it.
 */
export function withoutClaimed(
  loose: Documents,
  apps: Manifest[],
  readings: ReadonlyMap<string, { built?: Built }>,
  installation: Declaration<Installation>,
): Documents {
  const installationFile = installation.position.file;
  const paths = new Map(apps.map((app) => [app, localPathOf(app)]));
  const folders = new Set([...paths.values()].flat());
  const folderList = [...folders];
  const read = new Set(
    [...readings.values()].flatMap(({ built }) => (built?.source ? [] : (built?.walked?.read ?? []))),
  );
  const isInFolder = (path: string): boolean => folders.has(path) || (path !== '.' && isInFolder(posix.dirname(path)));
  const isClaimed = (file: string): boolean => read.has(file) || isInFolder(file);

  const holds = (outer: Manifest, { position }: Manifest): boolean =>
    !!paths.get(outer)?.some((folder) => isInside(folder, position.file));
  const outermost = apps
    .filter((app) => !app.app && isClaimed(app.position.file))
    .filter((app) => !apps.some((other) => holds(other, app) && !holds(app, other)));
  const stays = (manifest: Manifest): boolean => {
    const { kind, position } = manifest;
    if (!isClaimed(position.file) || isInstallation(manifest) || isBesideInstallation(manifest, installation))
      return true;
    if (isDeclaration(manifest) && kind === 'Policy') {
      return !folderList.some((folder) => isInside(folder, position.file) && !isInside(folder, installationFile));
    }
    return outermost.some(
      (app) => app.position.file === position.file && app.position.line === position.line && holds(app, app),
    );
  };
  const isLoose = ({ position }: Notice): boolean => !position || !isClaimed(position.file);
  return {
    manifests: loose.manifests.filter(stays),
    problems: loose.problems.filter(isLoose),
    notices: loose.notices.filter(isLoose),
  };
}
