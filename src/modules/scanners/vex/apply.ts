import { type ImageReference, parseImage } from '../../../kube/image-reference.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Vulnerability } from '../findings.ts';
import type { Sbom } from '../trivy/image.ts';
import type { Statement } from './openvex.ts';
import { matchesPurl, type Purl, parsePurl } from './purl.ts';

/** Leaves out what the statements, the oldest first, call `not_affected` or `fixed` in this image. */
export async function applyVex(
  statements: Statement[],
  vulnerabilities: Vulnerability[],
  image: ImageReference,
  sbom: () => Promise<Sbom>,
): Promise<Vulnerability[]> {
  const named = new Set(statements.flatMap(({ ids }) => ids));
  const isNamed = ({ vulnerabilityID }: Vulnerability): boolean => named.has(vulnerabilityID.toUpperCase());
  if (!vulnerabilities.some(isNamed)) return vulnerabilities;
  const graph = new PackageGraph(await sbom(), image);
  return vulnerabilities.filter((finding) => {
    const about = isNamed(finding)
      ? statements.filter(({ ids }) => ids.includes(finding.vulnerabilityID.toUpperCase()))
      : [];
    return about.length === 0 || graph.isAffected(finding.packagePURL ?? '', about);
  });
}

/** Docker Hub goes by several names. */
function repositoryUrl({ registry, repository }: ImageReference): string {
  return `${registry}/${repository}`;
}

function covers(written: string, purl: Purl): boolean {
  const pattern = parsePurl(written) as Purl;
  const url = pattern.name.startsWith('oci/') && pattern.qualifiers.repository_url;
  if (url) pattern.qualifiers.repository_url = repositoryUrl(parseImage(url));
  return matchesPurl(pattern, purl);
}

/** What an image's packages are part of: a program, another package, and in the end the image. */
class PackageGraph {
  readonly #root: string;
  readonly #purls: Map<string, Purl | undefined>;
  readonly #refs: Map<string, { ref: string }[]>;
  readonly #parents: Map<string, { parent: string }[]>;

  constructor({ metadata: { component: root }, components = [], dependencies = [] }: Sbom, image: ImageReference) {
    const nodes = components.map((its) => ({ ref: its['bom-ref'] ?? '', purl: its.purl ?? '' }));
    const edges = dependencies.flatMap(({ ref, dependsOn = [] }) => dependsOn.map((child) => ({ parent: ref, child })));
    this.#root = root['bom-ref'] ?? '';
    this.#refs = groupBy(nodes, ({ purl }) => purl);
    this.#parents = groupBy(edges, ({ child }) => child);
    this.#purls = new Map(nodes.map(({ ref, purl }) => [ref, parsePurl(purl)]));
    // The SBOM has the name by which the digest was pulled, which may be a mirror's or another workload's.
    const { arch } = parsePurl(root.purl ?? '')?.qualifiers ?? {};
    this.#purls.set(this.#root, {
      name: `oci/${image.repository.split('/').at(-1)}`,
      version: image.digest,
      qualifiers: { repository_url: repositoryUrl(image), tag: image.tag, arch },
    });
  }

  /** On each way from the package up to the image, the latest statement decides. One way that is not cleared is enough. */
  isAffected(packageUrl: string, statements: Statement[]): boolean {
    const leaf = parsePurl(packageUrl);
    const copies = this.#refs.get(packageUrl);
    if (!leaf || !copies) return true;
    const latestAbout = (ref: string): number => {
      const product = this.#purls.get(ref);
      const names = ({ purl, subcomponents }: Statement['products'][number]): boolean =>
        product !== undefined && covers(purl, product) && (subcomponents?.some((its) => covers(its, leaf)) ?? true);
      return statements.findLastIndex(({ products }) => products.some(names));
    };
    const seen = new Set<string>();
    const verdicts = new Set<Statement['status'] | undefined>();
    const climb = (ref: string, below: number): void => {
      const latest = Math.max(below, latestAbout(ref));
      if (seen.has(`${latest} ${ref}`)) return;
      seen.add(`${latest} ${ref}`);
      if (ref === this.#root) verdicts.add(statements[latest]?.status);
      else for (const { parent } of this.#parents.get(ref) ?? [{ parent: this.#root }]) climb(parent, latest);
    };
    for (const { ref } of copies) climb(ref, -1);
    return verdicts.size === 0 || [...verdicts].some((status) => status !== 'not_affected' && status !== 'fixed');
  }
}
