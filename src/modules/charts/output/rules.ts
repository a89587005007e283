import type { KubeObject } from '../../../model/object.ts';
import type { Notice } from '../../../model/problem.ts';
import type { ReleaseObject } from '../items.ts';
import type { Release } from '../release.ts';
import { applyPatches } from './apply-patches.ts';
import { withImages } from './images.ts';
import { ignoreMarker, secretPatchTest } from './marks.ts';
import { outputNotices } from './notices.ts';

export { checkOutputRules } from './checks.ts';

/** What a release's `patches` and `ignore`, and the overlays above it, mean for its objects. Import it only for a release that has some. */
export interface OutputRules {
  patch<T extends { json: string }>(documents: T[]): Promise<T[]>;
  addMetadata(object: KubeObject): void;
  markIgnored(object: KubeObject): void;
  isSecretlyPatched(object: KubeObject): boolean;
  notices(items: ReleaseObject[]): Notice[];
}

export function outputRulesOf(release: Release): OutputRules {
  const { patches = [], images = [], commonMetadata = {} } = release.spec;
  return {
    patch: async (documents) =>
      withImages(patches.length > 0 ? await applyPatches(documents, release) : documents, images),
    addMetadata({ metadata }) {
      for (const field of ['labels', 'annotations'] as const) {
        if (commonMetadata[field]) metadata[field] = { ...metadata[field], ...commonMetadata[field] };
      }
    },
    markIgnored: ignoreMarker(release),
    isSecretlyPatched: secretPatchTest(release),
    notices: (items) => outputNotices(release, items),
  };
}
