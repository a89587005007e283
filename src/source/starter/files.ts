import { stringify } from 'yaml';
import type { Installation } from '../../generated/installation.ts';
import type { FieldReference } from '../../model/repository.ts';
import { kustomizeReferences } from './kustomize-references.ts';

export const schemaFolder = '.trimtab/schemas';

const baseKustomization = `# What every cluster gets. Each folder in clusters/ builds on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - hello.yaml
  - policies.yaml
configurations:
  - references.yaml
`;

const hello = `# Ordinary Kubernetes manifests. Replace them with your own.
apiVersion: v1
kind: Namespace
metadata:
  name: hello
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      containers:
        - name: web
          image: nginxinc/nginx-unprivileged:1.27-alpine
          ports:
            - {name: http, containerPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector: {app: hello}
  ports:
    - {name: http, port: 80, targetPort: http}
`;

const policies = `# yaml-language-server: $schema=../${schemaFolder}/policy.json
# A rule over each step of a plan, in CEL. Built-in ones already hold data loss, replacement and mass deletion.
apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: no-latest-tag
spec:
  effect: warn # or hold, or deny
  when: >-
    step.target.kind == 'Deployment' && step.after != null &&
    step.after.spec.template.spec.containers.exists(c, c.?image.orValue('').endsWith(':latest'))
  message: Pin the image.
`;

const overlay = (cluster: string): string => `# What sets this cluster apart. "trimtab plan" takes this folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hello-${cluster}
# namePrefix: ${cluster}-
resources:
  - installation.yaml
  - ../../base
replicas:
  - {name: hello, count: 2}
transformers:
  # Takes a prefix or suffix off the Installation again: under another name it would be another installation.
  - |
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: keep-installation-name}
    target: {group: trimtab.dev, kind: Installation, name: "${cluster}"}
    patch: '[{"op": "replace", "path": "/metadata/name", "value": "${cluster}"}]'
`;

/** What `init` was told of the forge, the image and shadow mode. */
export type Given = Pick<Installation['spec'], 'sync' | 'review' | 'agent'>;

const flow = (value: object): string =>
  stringify(value, { collectionStyle: 'flow', lineWidth: 0, flowCollectionPadding: false }).trim();
const sampleReview = { provider: 'github', repository: 'acme/platform', secretRef: { name: 'forge' } };

const installation = (
  cluster: string,
  { review, agent }: Given,
): string => `# yaml-language-server: $schema=../../${schemaFolder}/installation.json
apiVersion: trimtab.dev/v1
kind: Installation
metadata:
  name: "${cluster}" # identifies what this folder owns in the cluster
spec:
  # The boundary: trimtab reads and writes these namespaces and no others.
  # Manifests of cluster-scoped kinds need AllNamespaces, which takes no targetNamespaces.
  mode: SingleNamespace # or OwnNamespace, MultiNamespace, AllNamespaces
  targetNamespaces: [hello-${cluster}]
  namespace: trimtab-system # the agent and its state
  sync: # for the agent
    interval: 1m
    approval: auto # or manual; or reviewed, which needs review
    drift: correct # or report
  ${review ? '' : '# '}review: ${flow(review ?? sampleReview)} # plans on pull requests
${agent ? `  agent: # changing the image upgrades the agent\n    ${stringify(agent)}` : ''}`;

/** What `trimtab init` writes, by path. */
export function starterFiles(clusters: string[], references: FieldReference[], given: Given = {}): Map<string, string> {
  return new Map([
    ['base/kustomization.yaml', baseKustomization],
    ['base/hello.yaml', hello],
    ['base/policies.yaml', policies],
    ['base/references.yaml', kustomizeReferences(references)],
    ...clusters.flatMap((cluster): [string, string][] => [
      [`clusters/${cluster}/kustomization.yaml`, overlay(cluster)],
      [`clusters/${cluster}/installation.yaml`, installation(cluster, given)],
    ]),
  ]);
}
