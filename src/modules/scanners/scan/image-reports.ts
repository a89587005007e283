import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { formatImage, parseImage } from '../../../kube/image-reference.ts';
import { digestOf } from '../../../model/digest.ts';
import type { ObjectMeta, ObjectRef } from '../../../model/object.ts';
import { type Config, enables } from '../config.ts';
import type { FindingScope, ScanFinding } from '../findings.ts';
import { type Body, scannerOf, sizeLimit, timestampOf } from '../reports/bodies.ts';
import { reportRef } from '../reports/kinds.ts';
import { reportMetadata, reportNamer } from '../reports/metadata.ts';
import type { ReportAnnotation } from '../reports/store.ts';
import { findingScopeOf } from '../subjects/subject.ts';
import type { Target } from '../subjects/targets.ts';
import type { Entry, ScanPass } from './context.ts';
import { type ImageScanner, imageBody, imageFindings, imageScanners, type Selection } from './image-findings.ts';
import type { ContainerUse, ImageState } from './images.ts';
import type { KeptScan, KeptScans, ScanContents } from './kept-scans.ts';

export function usesOf(targets: Target[]): ContainerUse[] {
  const nameFor = reportNamer();
  return targets.flatMap((target) =>
    (target.pod?.containers ?? []).map((container) => ({
      target,
      container,
      reportName: nameFor(target, container.name),
    })),
  );
}

/** Gives every container its reports from the one scan of its image. */
export async function reportImages(
  pass: ScanPass,
  config: Config,
  kept: KeptScans,
  states: ImageState[],
): Promise<void> {
  const scanners = imageScanners.filter((scanner) => enables(config, scanner));
  const sizes = states.flatMap(({ uses, scan }) =>
    uses.flatMap(() => scanners.map((scanner) => scan?.sizes[scanner] ?? 0)),
  );
  // A PolicyReport lists the same findings again.
  const limit = sizeLimit(sizes, config.reports.storage / (config.reports.policyReports ? 2 : 1));

  const reportImage = async ({ uses, scan, isPending }: ImageState): Promise<void> => {
    // Passes that write nothing would otherwise keep the agent from answering admission requests.
    await setImmediate();
    const image = scan && new ImageReports(pass, config, kept, scan, limit);
    const reports = uses.flatMap((use) => {
      const header = image?.headerFor(use);
      return scanners
        .filter((scanner) => !use.sbom || scanner !== 'exposedSecret')
        .map(async (scanner) => {
          const ref = reportRef(scanner, use.target.namespace, use.reportName);
          // With neither a scan nor the prospect of one, a report could only be about an image that has gone.
          if (header && image?.covers(scanner))
            await image.report(scanner, ref, header, isPending).catch((error) => pass.fail(ref, error));
          else if (isPending) pass.keep(ref);
        });
    });
    await Promise.all(reports);
  };
  // Only a few images' findings are in memory at once.
  await pLimit(3).map(states, reportImage);
}

/** What the three reports of one container have in common. */
interface Header extends Required<Pick<Entry, 'subject' | 'container'>> {
  place: FindingScope;
  selection: Selection;
  metadata: ObjectMeta;
  metadataDigest: string;
}

/** The reports of one digest. Its findings are loaded only if one of them has to be written. */
class ImageReports {
  readonly #pass: ScanPass;
  readonly #config: Config;
  readonly #kept: KeptScans;
  readonly #scan: KeptScan;
  readonly #limit: number;
  readonly #contents: ScanContents;
  readonly #bodies = new Map<string, Promise<Body>>();

  constructor(pass: ScanPass, config: Config, kept: KeptScans, scan: KeptScan, limit: number) {
    this.#pass = pass;
    this.#config = config;
    this.#kept = kept;
    this.#scan = scan;
    this.#limit = limit;
    this.#contents = kept.contents(scan);
  }

  covers(scanner: ImageScanner): boolean {
    return { vulnerability: this.#scan.match !== undefined, exposedSecret: this.#scan.withSecrets, sbom: true }[
      scanner
    ];
  }

  headerFor({ target, container, reportName }: ContainerUse): Header {
    const image = { ...parseImage(container.image), digest: this.#scan.digest };
    const labels = {
      'trivy-operator.container.name': container.name,
      'resource-spec-hash': digestOf(image).slice(0, 10),
    };
    const metadata = reportMetadata(this.#config, target, reportName, labels);
    const place = findingScopeOf(target, container.image);
    return {
      subject: target,
      container: { name: container.name, image, os: this.#scan.os },
      place,
      selection: { filter: this.#pass.filterAt(place), statements: this.#config.statements, image },
      metadata,
      metadataDigest: digestOf(metadata),
    };
  }

  async report(scanner: ImageScanner, ref: ObjectRef, header: Header, isPending: boolean): Promise<void> {
    const { digest, os, sizes, match, pulledAt, trivyVersion } = this.#scan;
    const { subject, container, place, selection, metadata, metadataDigest } = header;
    const { image } = container;
    const madeAt = scanner === 'vulnerability' && match ? match.at : pulledAt;
    const cutAt = sizes[scanner] > this.#limit && this.#limit;
    const vex = scanner === 'vulnerability' && this.#pass.statementsDigest;
    const inputs = digestOf([metadataDigest, madeAt, scanner !== 'sbom' && selection.filter, vex, cutAt]);

    let note: ReportAnnotation | undefined = this.#pass.keep(ref);
    if (note?.inputs !== inputs && !isPending) {
      const { fields, totals, cut } = await this.#body(scanner, selection);
      const report = {
        updateTimestamp: timestampOf(madeAt),
        scanner: scannerOf(trivyVersion),
        registry: { server: image.registry },
        artifact: { repository: image.repository, tag: image.tag, digest },
        ...(scanner === 'vulnerability' && { os }),
        ...fields,
      };
      note = { inputs, totals, place: cut ? place : undefined };
      await this.#pass.write({ apiVersion: ref.apiVersion, kind: ref.kind, metadata, report }, note, cut);
    }
    if (!note) return;
    const findings = lazyFindings(this.#kept, this.#scan, scanner, selection);
    this.#pass.entries.push({ scanner, report: ref, subject, container, note, findings });
  }

  #body(scanner: ImageScanner, selection: Selection): Promise<Body> {
    const { filter, statements, image } = selection;
    const key = [scanner, filter.excepted, statements.length > 0 && formatImage(image)].join(' ');
    const body = this.#bodies.get(key) ?? imageBody(scanner, this.#contents, selection, this.#limit);
    this.#bodies.set(key, body);
    return body;
  }
}

/** A function of its own, so that the closure in an entry does not keep a pass's report bodies in memory. */
function lazyFindings(
  kept: KeptScans,
  scan: KeptScan,
  scanner: ImageScanner,
  selection: Selection,
): () => Promise<ScanFinding[]> {
  return () => imageFindings(scanner, kept.remembered(scan), selection);
}
