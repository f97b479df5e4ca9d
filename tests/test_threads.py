from yolo_edge.threads import Job


def test_a_finished_job_gives_its_result_though_an_interrupt_left_its_lock_held():
    job = Job(lambda: 7)
    job.run()
    job._running = None  # so that waiting on it fails, and does not hang
    assert job.result() == 7
