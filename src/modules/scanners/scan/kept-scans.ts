import { promisify } from 'node:util';
import { brotliCompress, brotliDecompress, constants } from 'node:zlib';
import type { KubeClient } from '../../../kube/client.ts';
import { digestOf } from '../../../model/digest.ts';
import { stateObjectName } from '../../../model/names.ts';
import type { KubeObject, ObjectRef, OwnerReference } from '../../../model/object.ts';
import { type Config, scanLabels } from '../config.ts';
import { sizeOf } from '../reports/bodies.ts';
import { formatStored, parseStored, put } from '../reports/store.ts';
import type { ImageScan, Sbom } from '../trivy/image.ts';
import { once } from './once.ts';

export type ImageFindings = Pick<ImageScan, 'vulnerabilities' | 'secrets'>;

export interface ScanFacts extends Pick<ImageScan, 'digest' | 'trivyVersion' | 'os' | 'inventory'> {
  /** A digest of the settings that decide what is read of an image. */
  options?: string;
  pulledAt: number;
  withSecrets: boolean;
  /** Absent until the packages have been matched against a database. */
  match?: { database: string; fields: string[]; at: number };
  /** The tags that led to this digest, and when. */
  tags: Record<string, number>;
}

export interface ScanContents {
  findings(): Promise<ImageFindings>;
  sbom(): Promise<Sbom>;
}

/** What is known of a digest without loading its findings. */
export interface KeptScan extends ScanFacts {
  /** Changes when the vulnerabilities do. */
  content: string;
  /** Of the reports' lists, uncut. */
  sizes: Record<'vulnerability' | 'exposedSecret' | 'sbom', number>;
  /** How many ConfigMaps hold it. Together they have the length of the findings, the findings, and the SBOM. */
  parts: number;
}

const annotation = 'trimtab.dev/kept-scan';
/** A ConfigMap holds 1 MiB, and a larger scan takes several. */
const partSize = 900_000;
const lengthSize = 4;
const quick = { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } };
const compress = (value: unknown): Promise<Buffer> => promisify(brotliCompress)(JSON.stringify(value), quick);

/** Each image's scan, stored once and compressed in the installation's namespace. Only the facts stay in memory. */
export class KeptScans {
  readonly #client: KubeClient;
  readonly #config: Config;
  readonly #owner: OwnerReference | undefined;
  /** Takes the place of the cluster in a dry run. */
  readonly #unsaved: Map<string, Buffer> | undefined;
  readonly #scans = new Map<string, KeptScan>();
  readonly #loaded = new WeakMap<KeptScan, ScanContents>();

  constructor(client: KubeClient, config: Config, { owner, dryRun }: { owner?: OwnerReference; dryRun?: boolean }) {
    this.#client = client;
    this.#config = config;
    this.#owner = owner;
    this.#unsaved = dryRun ? new Map() : undefined;
  }

  async load(): Promise<void> {
    const { installation, scope } = this.#config;
    const heads = await this.#client.list(
      { apiVersion: 'v1', kind: 'ConfigMap' },
      { namespace: scope.namespace, labelSelector: `${scanLabels.scannedBy}=${installation}`, metadataOnly: true },
    );
    for (const { metadata } of heads) {
      const scan = parseStored<KeptScan>(metadata.annotations?.[annotation]);
      if (scan) this.#scans.set(scan.digest, scan);
    }
  }

  all(): KeptScan[] {
    return [...this.#scans.values()];
  }

  get(digest: string): KeptScan | undefined {
    return this.#scans.get(digest);
  }

  async save(facts: ScanFacts, { vulnerabilities, secrets }: ImageFindings, sbom: Sbom): Promise<void> {
    const [findings, packages] = await Promise.all([compress({ vulnerabilities, secrets }), compress(sbom)]);
    const length = Buffer.alloc(lengthSize);
    length.writeUInt32BE(findings.length);
    const bytes = Buffer.concat([length, findings, packages]);
    const scan: KeptScan = {
      ...facts,
      content: digestOf(vulnerabilities),
      sizes: { vulnerability: sizeOf(vulnerabilities), exposedSecret: sizeOf(secrets), sbom: sizeOf(sbom) },
      parts: Math.ceil(bytes.length / partSize),
    };
    if (this.#unsaved) this.#unsaved.set(scan.digest, bytes);
    else await this.#write(scan, bytes);
    this.#scans.set(scan.digest, scan);
  }

  /** A scan that has been deleted or damaged is forgotten, so that its image is pulled again. */
  async read(scan: KeptScan): Promise<ScanContents> {
    const bytes =
      this.#unsaved?.get(scan.digest) ??
      Buffer.concat(await Promise.all(this.#parts(scan).map((ref) => this.#readPart(ref))));
    const decode = async <T>(part: Buffer): Promise<T> => {
      try {
        return JSON.parse((await promisify(brotliDecompress)(part)).toString());
      } catch {
        if (this.#scans.get(scan.digest) === scan) this.#scans.delete(scan.digest);
        throw new Error(`The kept scan of ${scan.digest} is damaged, and will be made again.`);
      }
    };
    const split = lengthSize + (bytes.length < lengthSize ? 0 : bytes.readUInt32BE());
    return { findings: () => decode(bytes.subarray(lengthSize, split)), sbom: () => decode(bytes.subarray(split)) };
  }

  /** Reads nothing until it is asked, and then each half once. */
  contents(scan: KeptScan): ScanContents {
    const stored = once(() => this.read(scan));
    return { findings: once(async () => (await stored()).findings()), sbom: once(async () => (await stored()).sbom()) };
  }

  /** For those who want every finding in turn. It remembers them for as long as the scan stands. */
  remembered(scan: KeptScan): ScanContents {
    const contents = this.#loaded.get(scan) ?? this.contents(scan);
    this.#loaded.set(scan, contents);
    return contents;
  }

  async remove(scan: KeptScan): Promise<void> {
    if (!this.#unsaved) for (const ref of this.#parts(scan).reverse()) await this.#client.delete(ref);
    this.#scans.delete(scan.digest);
  }

  async #readPart(ref: ObjectRef): Promise<Buffer> {
    const part = await this.#client.get<KubeObject<{ binaryData?: { scan?: string } }>>(ref);
    return Buffer.from(part?.binaryData?.scan ?? '', 'base64');
  }

  async #write(scan: KeptScan, bytes: Buffer): Promise<void> {
    const parts = this.#parts(scan);
    const earlier = this.#scans.get(scan.digest);
    // A scan counts as stored once its first part exists, so that part is written last.
    for (const [index, { apiVersion, kind, ...identity }] of [...parts.entries()].reverse()) {
      const metadata = {
        ...identity,
        labels: { [scanLabels.scannedBy]: this.#config.installation },
        annotations: index === 0 ? { [annotation]: formatStored(scan) } : undefined,
        ownerReferences: this.#owner && [this.#owner],
      };
      const binaryData = { scan: bytes.toString('base64', index * partSize, (index + 1) * partSize) };
      await put(this.#client, { apiVersion, kind, metadata, binaryData });
    }
    for (const ref of earlier ? this.#parts(earlier).slice(parts.length) : []) await this.#client.delete(ref);
  }

  /** Their names mark them as state, so that no manifest can forge a clean scan. */
  #parts({ digest, parts }: KeptScan): ObjectRef[] {
    const { installation, scope } = this.#config;
    return Array.from({ length: parts }, (_, index) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      namespace: scope.namespace,
      name: stateObjectName(installation, `scan-${digestOf(digest)}-${index}`),
    }));
  }
}
