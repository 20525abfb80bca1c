"""Run a dispatcher or a worker of the tf.data service, so that other machines make a trainer's batches."""

import argparse
import socket
import threading

from .. import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    roles = parser.add_subparsers(dest="role", required=True)
    dispatcher = roles.add_parser("dispatcher", help="deals out the steps; start one")
    dispatcher.add_argument("--port", type=int, default=5050, help="default: 5050")
    worker = roles.add_parser("worker", help="makes batches on all cores; start one on each machine")
    worker.add_argument("dispatcher", metavar="HOST:PORT")
    worker.add_argument("--port", type=int, default=0, help="default: any free one")
    worker.add_argument("--host", default=socket.gethostname(), help="the name by which trainers reach this machine")
    for role in (dispatcher, worker):
        role.add_argument("--trusted-network", action="store_true", help="say that all who can connect are trusted")


def run(args: argparse.Namespace) -> None:
    if not args.trusted_network:
        raise ValueError(
            "TensorFlow's servers listen on all network interfaces, without authentication, and run any graph that "
            "they are sent. Whoever can connect can read and write files as this user. If only trusted machines and "
            "users can reach this one, say so with --trusted-network."
        )
    import tensorflow as tf

    from ..ops.library import native
    from ..reader import staging  # noqa: F401 (it gives graphs the functions that read URLs)

    service, port = tf.data.experimental.service, arguments.integer("--port", args.port, 0, 65535)
    if not native():  # the dispatcher reads the graph too
        raise ValueError("The service needs the native ops. Reinstall with a C compiler.")
    try:
        if args.role == "dispatcher":
            # Workers keep an epoch's buffers until the dispatcher has collected its job.
            config = service.DispatcherConfig(port, job_gc_check_interval_ms=5000, job_gc_timeout_ms=10_000)
            server = service.DispatchServer(config)
            print(f"The dispatcher listens on port {server.target.rpartition(':')[2]}.", flush=True)
        else:
            address = args.dispatcher.removeprefix("grpc://")
            config = service.WorkerConfig(address, f"{args.host}:%port%", port, heartbeat_interval_ms=500)
            print(f"Waiting for the dispatcher at {address}.", flush=True)
            server = service.WorkerServer(config)
            print("The worker is ready.", flush=True)
    except (RuntimeError, tf.errors.OpError) as error:
        raise OSError(f"The {args.role} cannot start on port {port}: {error}") from error
    threading.Event().wait()  # unlike server.join(), this heeds Ctrl-C
