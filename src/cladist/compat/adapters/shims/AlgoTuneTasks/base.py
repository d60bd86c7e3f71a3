"""What AlgoTune's tasks import from its harness."""


class Task:
    def __init__(self, n=None, dataset_size=None, target_time_ms=None, data_dir=None, **_):
        self.n, self.dataset_size, self.target_time_ms = n, dataset_size, target_time_ms
        self.data_dir, self.task_name, self.oracle = data_dir, type(self).__name__, self.solve


def register_task(name):
    return lambda kind: kind
