#!/usr/bin/env bash
# The first process of a one-node cluster. node-cluster.ts starts it in private network, mount and process
# namespaces, in a folder of its own. When standard input closes it ends, and the kernel ends all the rest.
set -euo pipefail
dir=$PWD
export KUBECONFIG=$dir/node.kubeconfig

isolate() {
  mount --make-rshared /
  for path in /run /var/lib/cni /var/lib/kubelet /var/log/pods /var/log/containers; do
    mkdir -p "$path" && mount -t tmpfs none "$path"
  done
  # The kubelet writes these machine-wide settings unless they already read as it wants.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp -p /run) && echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
  done
  ip link set lo up
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip address add 10.244.0.1/24 dev cni0 && ip link set cni0 up
  ip route add default dev cni0
}

write_settings() {
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=kubernetes \
    -addext subjectAltName=IP:127.0.0.1,IP:10.244.0.1,IP:10.96.0.1 -keyout server.key -out server.crt
  mkdir cni
  cat >cni/10-bridge.conflist <<JSON
{"cniVersion":"0.4.0","name":"pods","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,"hairpinMode":true,
 "ipam":{"type":"host-local","subnet":"10.244.0.0/24","routes":[{"dst":"0.0.0.0/0"}]}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$dir/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "local.test/busybox:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
  registry = { config_path = "$dir/registries" }
TOML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
# Without pod cgroups, the kubelet crashes when it looks whether a pod must be resized.
featureGates: {InPlacePodVerticalScaling: false}
failSwapOn: false
failCgroupV1: false
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
YAML
}

start_api_server() {
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.244.0.1 \
    --tls-cert-file server.crt --tls-private-key-file server.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --kubelet-preferred-address-types InternalIP >>apiserver.log 2>&1 &
  api_server=$!
}

start_node() {
  kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file server.crt >controllers.log 2>&1 &
  kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 >scheduler.log 2>&1 &
  kubelet --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --hostname-override node-1 --node-ip 10.244.0.1 >kubelet.log 2>&1 &
  kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override node-1 --cluster-cidr 10.244.0.0/24 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 >proxy.log 2>&1 &
}

isolate
write_settings
etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
containerd --config containerd.toml >containerd.log 2>&1 &
start_api_server
echo started

while read -r order; do
  case $order in
    start-node) start_node ;;
    restart-api-server) kill -KILL "$api_server" && wait "$api_server" || start_api_server ;;
  esac
  echo done
done
