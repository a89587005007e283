import { cisControls } from './cis.ts';
import type { Row } from './row.ts';

/** A control that the general benchmark has too, under another number. */
function asIn(id: string, general: string): Row {
  const [, ...rest] = cisControls.find(([its]) => its === general) as Row;
  return [id, ...rest];
}

/** AWS runs the control plane, so no control rests on its flags. */
export const eksControls: Row[] = [
  ['2.1.1', 'MEDIUM', 'The control plane writes audit logs'],
  // Trivy's checks of these two files ask for mode 600, and would fail a node that complies.
  ['3.1.1', 'HIGH', 'Kubelet kubeconfig: mode 644 or stricter'],
  asIn('3.1.2', '4.1.6'),
  ['3.1.3', 'HIGH', 'Kubelet configuration: mode 644 or stricter'],
  asIn('3.1.4', '4.1.10'),
  asIn('3.2.1', '4.2.1'),
  asIn('3.2.2', '4.2.2'),
  asIn('3.2.3', '4.2.3'),
  asIn('3.2.4', '4.2.4'),
  asIn('3.2.5', '4.2.5'),
  asIn('3.2.6', '4.2.7'),
  asIn('3.2.7', '4.2.9'),
  asIn('3.2.8', '4.2.11'),
  asIn('3.2.9', '4.2.12'),
  ['3.3.1', 'HIGH', 'Nodes run a system that is made for containers'],
  asIn('4.1.1', '5.1.1'),
  asIn('4.1.2', '5.1.2'),
  asIn('4.1.3', '5.1.3'),
  ['4.1.4', 'HIGH', 'Few roles may create pods'],
  ['4.1.5', 'HIGH', 'No workload uses a default ServiceAccount'],
  asIn('4.1.6', '5.1.6'),
  ['4.1.7', 'CRITICAL', 'Nobody is in the group system:masters'],
  asIn('4.1.8', '5.1.8'),
  asIn('4.2.1', '5.2.2'),
  asIn('4.2.2', '5.2.3'),
  asIn('4.2.3', '5.2.4'),
  asIn('4.2.4', '5.2.5'),
  asIn('4.2.5', '5.2.6'),
  asIn('4.2.6', '5.2.7'),
  asIn('4.2.7', '5.2.9'),
  asIn('4.2.8', '5.2.10'),
  asIn('4.3.1', '5.3.1'),
  asIn('4.3.2', '5.3.2'),
  asIn('4.4.1', '5.4.1'),
  asIn('4.4.2', '5.4.2'),
  asIn('4.5.1', '5.7.1'),
  asIn('4.5.2', '5.7.3'),
  asIn('4.5.3', '5.7.4'),
  ['5.1.1', 'MEDIUM', 'Images are scanned for vulnerabilities'],
  ['5.1.2', 'MEDIUM', 'Few people reach ECR'],
  ['5.1.3', 'MEDIUM', 'The cluster may only read ECR'],
  ['5.1.4', 'MEDIUM', 'Images come from approved registries'],
  ['5.2.1', 'MEDIUM', 'Each workload has an AWS identity of its own'],
  ['5.3.1', 'MEDIUM', 'Secrets are encrypted with your own KMS key'],
  ['5.4.1', 'MEDIUM', 'Few addresses reach the API server'],
  ['5.4.2', 'MEDIUM', 'The API server has only a private endpoint'],
  ['5.4.3', 'MEDIUM', 'Nodes have no public address'],
  ['5.4.4', 'MEDIUM', 'Network policies are turned on'],
  ['5.4.5', 'MEDIUM', 'Load balancers use TLS'],
  ['5.5.1', 'MEDIUM', 'People log in through IAM'],
  ['5.6.1', 'MEDIUM', 'Untrusted workloads run on Fargate'],
];
