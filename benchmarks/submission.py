"""Times an empty submission, from the call to the end of the wait for its fence."""

import statistics
import time

import vkemu as vk

QUEUES = {
    "kernel queue, interrupt": {},
    "kernel queue, polled": {"polled": True},
    "user-mode queue, interrupt": {"user_mode": True},
}


def main():
    print(f"{'':<28}{'median ms':>10}{'99th percentile':>17}")
    for name, options in QUEUES.items():
        with vk.Device() as device:
            queue, times = device.create_queue(**options) if options else device.queue, []
            with device.create_command_buffer().record() as commands:
                pass
            for _ in range(3000):
                start = time.perf_counter()
                queue.submit(commands).wait()
                times.append(1000 * (time.perf_counter() - start))
            print(f"{name:<28}{statistics.median(times):>10.3f}{statistics.quantiles(times, n=100)[-1]:>17.3f}")


if __name__ == "__main__":
    main()
