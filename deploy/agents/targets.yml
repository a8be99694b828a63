# What either agent scrapes. Install it as /etc/mali-agent/targets.yml; changes need no restart.
# On a board this is all: its `instance` is the host name, so one image serves a whole fleet.
- targets: [127.0.0.1:9100]
  labels:
    site: station

# On a gateway, list its boards instead. Private addresses repeat from site to site, so `instance`
# is GATEWAY/ADDRESS unless you set it.
# - targets: [192.168.1.10:9100]
#   labels:
#     site: airport
#     instance: gate-12
