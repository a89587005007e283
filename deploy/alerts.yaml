# Prometheus alert rules. Add this file to rule_files, or put its groups in a PrometheusRule.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabAbsent
        expr: max by (installation) (max_over_time(trimtab_leader[1h])) unless max by (installation) (trimtab_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the agent for {{ $labels.installation }} answers.
      - alert: TrimtabNoLeader
        expr: max by (installation) (trimtab_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica leads {{ $labels.installation }}, so nothing is synced.
      - alert: TrimtabStalled
        expr: >-
          time() - max by (installation) (trimtab_last_full_pass_timestamp_seconds)
          > 3 * max by (installation) (trimtab_interval_seconds) + 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The agent for {{ $labels.installation }} finishes no full pass.
      - alert: TrimtabErrors
        expr: max by (installation, area) (trimtab_errors) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.installation }} has {{ $labels.area }} errors. See "trimtab status".'
      - alert: TrimtabUnhealthy
        expr: max by (installation) (trimtab_unhealthy) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.installation }} has unhealthy objects. See "trimtab status".'
      - alert: TrimtabDrift
        expr: max by (installation) (trimtab_drifted_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects of {{ $labels.installation }} differ from git.
      - alert: TrimtabFight
        expr: max by (installation, manager) (avg_over_time(trimtab_fights[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.manager }} keeps undoing what {{ $labels.installation }} applies.'
      - alert: TrimtabAwaitsConsent
        expr: max by (installation, reason) (trimtab_pending_steps{reason=~"approval|review|held"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A plan for {{ $labels.installation }} waits for "trimtab approve".
      - alert: TrimtabNotFollowingGit
        expr: max by (installation) (trimtab_suspended) + max by (installation) (trimtab_pinned) > 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.installation }} is still suspended or rolled back. End that with "trimtab resume".'
