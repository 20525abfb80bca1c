import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tfaudio_data.cache.files.background import wake_gently


def policy_after(before):
    os.sched_setscheduler(0, before, os.sched_param(0))
    wake_gently()
    return os.sched_getscheduler(0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduling policies")
def test_waking_gently_changes_one_thread_and_no_policy_that_the_user_chose():
    if os.sched_getscheduler(0) != os.SCHED_OTHER:
        pytest.skip("the tests run under another policy")
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(policy_after, os.SCHED_OTHER).result() == os.SCHED_BATCH
        assert thread.submit(policy_after, os.SCHED_IDLE).result() == os.SCHED_IDLE
    assert os.sched_getscheduler(0) == os.SCHED_OTHER
