// Dogus of our own. Each script notes its run in /data/runs, so a test can tell exactly what ran, and how often.
import type { TestDogu } from '../support/dogu-node.ts';
import { commands, doguImage, needs, volume } from '../support/dogus.ts';
import { manifest, secret } from '../support/manifests.ts';
import { busyboxImage } from '../support/node-cluster.ts';

const Volumes = [volume('data', '/data')];
const note = (script: string) => `echo "${script} $* in $(cat /version)" >>/data/runs`;

function dogu(
  name: string,
  version: string,
  scripts: Record<string, string>,
  fields: object = {},
  files = {},
): TestDogu {
  const ExposedCommands = commands(...Object.keys(scripts).filter((script) => script !== 'start'));
  const image = doguImage(scripts, { files: { version, ...files } });
  return { name, version, fields: { Volumes, ExposedCommands, ...fields }, image };
}

/** Issues accounts. As with postgresql, each request makes another database, and revoking drops it. */
const store = (version: string) =>
  dogu('store', version, {
    'service-account-create': `${note('create')}
      database=$2-$RANDOM$RANDOM; mkdir /data/$database; echo rows >/data/$database/table
      echo "database: $database"; echo; echo "password: s3cret:$RANDOM"`,
    'service-account-remove': `${note('remove')}; rm -r /data/$2-*`,
    'pre-upgrade': note('pre-upgrade'),
    'post-upgrade': note('post-upgrade'),
    'upgrade-notification': 'echo "Back up before going from $1 to $2."',
  });

/** Starts only if it finds all that the contract promises, and stores a file the first time. */
const notes = dogu(
  'notes',
  '1.0-1',
  {
    start: `[ "$(cat /etc/ces/health/store)" = ready ] && [ -s /etc/ces/dogu_json/store/current ]
      [ "$ECOSYSTEM_MULTINODE $(hostname) $TZ $(cat /etc/timezone) $(stat -c %u /data)" = "true notes UTC UTC 1000" ]
      grep -q database /etc/ces/config/sensitive/config.yaml
      [ -f /data/first-start ] || echo $POD_NAME >/data/first-start
      cp /etc/ces/config/normal/config.yaml /data/config-at-start`,
  },
  {
    Dependencies: needs('store'),
    ServiceAccounts: [{ Type: 'store', Params: ['rw'] }],
    Configuration: [{ Name: 'title', Optional: true }],
  },
);

/** As with redmine, the start after an upgrade blocks until the post-upgrade script has run. */
const wiki = (version: string, postUpgrade = '') =>
  dogu('wiki', version, {
    start: `[ -f /data/schema ] || cp /version /data/schema
      until [ "$(cat /data/schema)" = "$(cat /etc/ces/dogu_json/wiki/current)" ]; do sleep 0.1; done`,
    'post-upgrade': `${note('post-upgrade')}\n${postUpgrade}\necho $2 >/data/schema`,
  });

const shipped = `apiVersion: v1
kind: ConfigMap
metadata: {name: builder-settings}
data: {installationRef: "{{ .Namespace }}"}`;

/** Ships a manifest, has an API token, can take files, and can use a store and a component. */
const builder = dogu(
  'builder',
  '1.0-1',
  {
    start:
      '[ -s /var/run/secrets/kubernetes.io/serviceaccount/token ]; cp /etc/ces/config/sensitive/config.yaml /data/accounts',
  },
  {
    Volumes: [...Volumes, volume('localConfig', '/var/ces/config')],
    OptionalDependencies: needs('store'),
    ServiceAccounts: [
      { Type: 'k8s-dogu-operator', Kind: 'k8s' },
      { Type: 'store', Params: ['ro'] },
      { Type: 'metrics', Kind: 'component', Params: ['read'] },
    ],
  },
  { 'k8s/settings.yaml': shipped },
);

/** Issues accounts, and can use one of the other's. */
const partner = (name: string, other: string) =>
  dogu(
    name,
    '1.0-1',
    {
      start: 'cp /etc/ces/config/sensitive/config.yaml /data/accounts',
      'service-account-create': `${note('create')}; echo "user: $1"`,
    },
    { OptionalDependencies: needs(other), ServiceAccounts: [{ Type: other }] },
  );

export const testDogus = [
  partner('chat', 'forum'),
  partner('forum', 'chat'),
  store('1.0-1'),
  store('2.0-1'),
  notes,
  wiki('1.0-1'),
  wiki('1.1-1'),
  wiki('1.2-1', 'echo secret-output; [ -f /data/mended ]; until [ -f /data/go-on ]; do sleep 0.1; done'),
  builder,
];

const answerRequest = `read -r method path protocol
echo $protocol >>/tmp/protocols
while read -r name value && [ -n "$value" ]; do
  value=$(echo "$value" | tr -d '\\r')
  case $name in Content-Length:) length=$value ;; X-Ces-Sa-Api-Key:) key=$value ;; esac
done
echo $method $path $key $(head -c \${length:-0}) >>/tmp/requests
printf 'HTTP/1.0 200 OK\\r\\n\\r\\n{"token":"token-%s"}' $(wc -l </tmp/requests)`;

/** A stand-in for a component's account API, which notes each request in /tmp/requests. */
export const metricsComponent = [
  secret('metrics-key', { apiKey: 'open-sesame' }),
  manifest('v1', 'ServiceAccount', 'metrics'),
  manifest('v1', 'Pod', 'metrics', {
    metadata: { labels: { component: 'metrics' } },
    spec: {
      serviceAccountName: 'metrics',
      containers: [
        { name: 'api', image: busyboxImage, command: ['nc', '-ll', '-p', '8080', '-e', 'sh', '-c', answerRequest] },
      ],
    },
  }),
  manifest('v1', 'Service', 'metrics', {
    metadata: {
      labels: { 'ces.cloudogu.com/serviceaccount-provider': 'metrics' },
      annotations: { 'ces.cloudogu.com/serviceaccount-secret-name': 'metrics-key' },
    },
    spec: { selector: { component: 'metrics' }, ports: [{ port: 8080 }] },
  }),
];
