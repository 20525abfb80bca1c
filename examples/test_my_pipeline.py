"""Tests of a pipeline and an op of your own. Run this file with `python` or with `pytest`."""

import numpy as np
import tensorflow as tf

import tfaudio_data as tad
from tfaudio_data import testing


def remove_mean(batch):
    """The op under test: each utterance's features less their mean, with the padding left at zero."""
    inputs, lengths = batch["inputs"], batch["input_lengths"]
    mask = tf.sequence_mask(lengths, tf.shape(inputs)[1], inputs.dtype)[..., None]
    mean = tf.reduce_sum(inputs * mask, 1, keepdims=True) / tf.reduce_sum(mask, 1, keepdims=True)
    return batch | {"inputs": (inputs - mean) * mask}


def training_data(corpus, **options):
    """The pipeline under test, as a function from an epoch to its dataset."""
    pipeline = tad.Pipeline(
        corpus, speeds=(0.9, 1.0, 1.1), features=tad.LogMel(40), batch_seconds=4, num_buckets=3, **options
    )
    return lambda epoch: pipeline.epoch(epoch).map(remove_mean)


class MyPipelineTest(testing.TestCase):
    def test_an_epoch_is_whole_and_within_its_budget(self):
        corpus = self.make_corpus("oggzip")
        data = training_data(corpus)
        self.assertEachUtteranceOnce(data, corpus)
        self.assertWithinBatchBudget(data, 4, features=tad.LogMel(40))
        self.assertIndependentAcrossEpochs(data)
        self.assertSerializable(data(0))

    def test_threads_change_nothing(self):
        corpus = self.make_corpus()
        self.assertDeterministic(lambda threads: training_data(corpus, threads=threads)(0))

    def test_two_ranks_share_the_work(self):
        corpus = self.make_corpus()
        ranks = [training_data(corpus, rank=rank, num_ranks=2) for rank in range(2)]
        self.assertEachUtteranceOnce(ranks, corpus)
        self.assertIndependentAcrossRanks(ranks)

    def test_the_op_ignores_padding(self):
        batch = {"inputs": np.array([[[1], [3], [9]]], np.float32), "input_lengths": np.array([2])}
        self.assertAllClose(remove_mean(batch)["inputs"], [[[-1], [1], [0]]])
        self.assertEagerEqualsGraph(remove_mean, batch)

    def test_serving_sees_what_training_sees(self):
        def training(waveform):
            features, lengths = tad.LogMel(40).batch([waveform], [len(waveform)])
            return remove_mean({"inputs": features, "input_lengths": lengths})["inputs"][0]

        tad.export(tad.LogMel(40, normalize="utterance", normalize_variance=False), self.folder / "graph")
        self.assertExportEqualsTraining(training, self.folder / "graph")


if __name__ == "__main__":
    tf.test.main()
