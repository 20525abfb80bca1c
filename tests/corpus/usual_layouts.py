"""Tiny corpora in the layouts that docs/tasks shows."""

from builders import encode, signal


def write_layouts(root):
    def text(path, *lines):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("".join(f"{line}\n" for line in lines))

    def audio(*paths, seconds=0.25, rate=8000):
        data = encode(signal(int(seconds * rate)), rate, paths[0].rpartition(".")[2])
        for path in paths:
            text(path)
            (root / path).write_bytes(data)

    clips = [[f"{word}/{speaker}_nohash_0.wav" for word in ("yes", "no")] for speaker in ("0a", "1b", "2c")]
    audio(*(f"speech_commands/{clip}" for each in [*clips, ["_background_noise_/pink.wav"]] for clip in each))
    text("speech_commands/validation_list.txt", *clips[0])
    text("speech_commands/testing_list.txt", *clips[1])

    rows = [
        f"{fold}-100{i}-A-{i}.wav,{fold},{i},{name},True,100{i},A"
        for fold in range(1, 6)
        for i, name in enumerate(["dog", "rain"])
    ]
    audio(*(f"ESC-50/audio/{row.partition(',')[0]}" for row in rows))
    text("ESC-50/meta/esc50.csv", "filename,fold,target,category,esc10,src_file,take", *rows)

    audio(*(f"FSD50K.dev_audio/{name}.wav" for name in (7, 64760, 16399)))
    rows = ['64760,"Guitar,Music","/m/0342h,/m/04rlf",train', "7,Music,/m/04rlf,train", "16399,Guitar,/m/0342h,val"]
    text("FSD50K.ground_truth/dev.csv", "fname,labels,mids,split", *rows)

    audio("birdclef/train_audio/barswa/XC1.ogg", "birdclef/train_audio/comsan/XC2.ogg")
    audio("birdclef/test_soundscapes/29201.ogg", seconds=6)
    rows = ["barswa,['comsan'],4.5,barswa/XC1.ogg", "comsan,[],3.0,comsan/XC2.ogg"]
    text("birdclef/train_metadata.csv", "primary_label,secondary_labels,rating,filename", *rows)

    names = ["Y00pb_350.000_360.000.wav", "Y0a_0.000_10.000.wav"]
    audio(*(f"DESED/audio/{part}/{name}" for part in ("validation", "train/weak") for name in names), seconds=1)
    rows = [f"{names[0]}\t0.1\t0.5\tDog", f"{names[0]}\t0.3\t1.0\tSpeech", f"{names[1]}\t\t\t"]
    text("DESED/metadata/validation/validation.tsv", "filename\tonset\toffset\tevent_label", *rows)
    text("DESED/metadata/train/weak.tsv", "filename\tevent_labels", f"{names[0]}\tDog,Speech", f"{names[1]}\tDog")

    for name in ("ES2002a", "ES2002b"):
        audio(f"meetings/audio/{name}.wav", seconds=6)
        text(
            f"meetings/rttm/{name}.rttm",
            *(f"SPEAKER {name} 1 {2 * i}.5 2.25 <NA> <NA> s{i} <NA> <NA>" for i in range(2)),
        )

    audio(*(f"{kind}_trainset_28spk_wav/p226_00{i}.wav" for kind in ("noisy", "clean") for i in (1, 2)), rate=48000)

    paths = [f"Libri2Mix/wav8k/min/train-100/{kind}/1-2-3_4-5-6.wav" for kind in ("mix_clean", "s1", "s2")]
    audio(*paths)
    row = f"1-2-3_4-5-6,{','.join(str(root / path) for path in paths)},2000"
    table = "Libri2Mix/wav8k/min/metadata/mixture_train-100_mix_clean.csv"
    text(table, "mixture_ID,mixture_path,source_1_path,source_2_path,length", row)

    audio(*(f"ratings/wav/sys{i}-utt7.wav" for i in range(3)))
    text("ratings/ratings.csv", "file,listener,score", *(f"sys{i % 3}-utt7.wav,l{i},{1 + i % 5}" for i in range(6)))
