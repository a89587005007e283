import type { App } from '../../generated/app.ts';
import type { Installation } from '../../generated/installation.ts';
import type { Declaration, LoadedApp } from '../../model/repository.ts';
import type { Documents } from '../documents.ts';
import type { LoadOptions } from '../load.ts';
import type { ReadContext } from '../part.ts';
import type { Decrypt } from '../sops/sealed.ts';

export type AppDeclaration = Declaration<App>;

/** What the rounds so far have found out about an App. */
export interface AppStanding {
  confinement: Pick<LoadedApp, 'namespaces' | 'serviceAccount'>;
  isLeftOut: boolean;
}

/**
 * Replaces other tools' objects by the declarations that they stand for. It is pure, and gets all documents so far after
 * each round of building. Only its last answer counts, so it may complain of what a later round brings. What it makes
 * keeps the `app`, `position` and `sensitive` of its origin, and a problem's `app` says which App cannot be read.
 */
export type Interpret = (
  documents: Documents['manifests'],
  apps: ReadonlyMap<string, AppStanding>,
) => Promise<Documents>;

/** What the Apps of one load share. `tree` is the repository's own. */
export interface AppContext extends ReadContext {
  installation: Declaration<Installation>;
  options: LoadOptions;
  decrypt: Decrypt;
}
