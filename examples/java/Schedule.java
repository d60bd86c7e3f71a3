import java.util.Comparator;
import java.util.Scanner;
import java.util.stream.IntStream;

/** Reads jobs as length, weight and due time, and prints the order in which to run them. */
public class Schedule {
    // EVOLVE-BLOCK-START
    /** The job with the lowest rank runs first. */
    static double rank(int length, int weight, int due) {
        return due + 2.0 * length - 10.0 * weight;
    }
    // EVOLVE-BLOCK-END

    public static void main(String[] args) {
        int[] jobs = new Scanner(System.in).tokens().mapToInt(Integer::parseInt).toArray();
        IntStream.range(0, jobs.length / 3)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> rank(jobs[3 * i], jobs[3 * i + 1], jobs[3 * i + 2])))
            .forEach(System.out::println);
    }
}
