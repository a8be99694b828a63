# Add this to the configuration of the Prometheus that receives from agents, and start it with
# --web.enable-remote-write-receiver. Use version 3, which refuses samples from the future.
storage:
  tsdb:
    # Without it, the part of a backlog that is over an hour old is refused, and the agent drops it.
    out_of_order_time_window: 1d
